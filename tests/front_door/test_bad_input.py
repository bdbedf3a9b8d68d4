"""Bad input gets one clear message, the right exit code and untouched history."""

import polars as pl
import pytest

from tests.project import cases, day, monitor

RANGE = ["backfill", "--start", day(0), "--end", day(9)]
CASES = {
    "missing file": (lambda p: p.configure(monitor({"source": "gone.parquet"})), 1, ["gone.parquet", "no file"]),
    "missing column": (lambda p: p.configure(monitor({"score": "scroe"})), 1, ['"scroe"', 'Did you mean "score"']),
    "renamed column": (
        lambda p: p.write("predictions/new.parquet", cases(3).rename({"score": "p"})),
        1,
        ["predictions/new.parquet", '"score"'],
    ),
    "third label": (
        lambda p: p.write("outcomes/new.parquet", {"id": [1, 2], "label": ["maybe"] * 2}),
        1,
        ["outcomes/new.parquet", '2 rows are "maybe"', "`unlabelled` in [monitors.churn.outcomes]"],
    ),
    "probability of 7": (
        lambda p: p.write(
            "predictions/new.parquet", cases(3).with_columns(pl.col("score").replace(cases(3)["score"][0], 7))
        ),
        1,
        ["predictions/new.parquet", "7.0", "score_type"],
    ),
    "unknown key": (lambda p: p.configure(monitor(segmnts=["region"])), 2, ['"segmnts"', 'Did you mean "segments"']),
    "bad condition": (lambda p: p.configure(monitor({"observable": "regoin = 1"})), 2, ["`observable`", "regoin"]),
    "id as a segment": (
        lambda p: p.write_days([3], rows=1_500).configure(monitor(segments=["id"])),
        1,
        ['"id"', "1,000"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input(project, case):
    spoil, code, words = CASES[case]
    project.write_days(range(2)).configure().run(2)
    before = project.table("metrics")
    spoil(project.write_days([2]))
    failed = project.cli(*RANGE)
    assert (failed.returncode, failed.stdout, len(failed.stderr.splitlines())) == (code, "", 1), failed.stderr
    assert [word for word in words if word not in failed.stderr] == []
    assert project.table("metrics").equals(before)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["backfill", "--start", day(5), "--end", day(1)], "before --start"),
        (["run", "--as-of", "31/01/2026"], "2026-01-31"),
        ([*RANGE, "--monitor", "chrun"], 'Did you mean "churn"'),
        (["run", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_usage_exits_with_2(project, arguments, word):
    failed = project.configure().cli(*arguments)
    assert (failed.returncode, word in failed.stderr, project.history.exists()) == (2, True, False)


def test_one_failing_monitor_does_not_stop_the_others(project):
    project.write_days([0]).configure(monitors={"broken": monitor({"time": "when"}), "sound": monitor()})
    for options in (["--dry-run"], []):
        failed = project.cli(*RANGE, *options)
        assert (failed.returncode, failed.stderr.startswith("Error: broken: "), "sound" in failed.stdout) == (
            1,
            True,
            True,
        )
    assert project.table("metrics")["monitor"].to_list() == ["sound"]
