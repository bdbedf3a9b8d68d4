"""Which local files a source stands for."""

import glob
from pathlib import Path

import pytest

from scorewatch import RunFailed
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.opening import open_source
from tests.project import cases, failing_disk, monitor


def names(folder, pattern):
    source = open_source(SourceConfig(source=pattern), Columns("[monitors.churn]"), folder, engine=None)
    return [part.name for part in source.parts()]


@pytest.fixture
def tree(tmp_path):
    for name in ("a.csv", ".b.csv", "x/a.csv", "x/b.csv", "x/y/a.csv", "x/.y/a.csv", "z=1/x/a.csv", "[x]/a.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("x")
    (tmp_path / "x/gone.csv").symlink_to("nothing")
    return tmp_path


@pytest.mark.parametrize(
    "pattern",
    ["*", ".*", "*/a.csv", "**", "x/**", "**/*.csv", "**/x/**/?.csv", "**/**", "[xz]*/*/a.csv", "x/../*.csv", "{}/*/*"],
)
def test_a_pattern_matches_as_glob_does(tree, pattern):
    pattern = pattern.format(tree)
    expected = {name for name in glob.glob(pattern, root_dir=tree, recursive=True) if (tree / name).is_file()}  # noqa: PTH207
    assert names(tree, pattern) == sorted(expected)


def test_a_folder_is_no_pattern(tree):
    assert names(tree, "[x]") == ["[x]/a.csv"]
    assert names(tree / "x", ".") == ["./a.csv", "./b.csv", "./y/a.csv"]


@pytest.mark.parametrize("unwanted", ["_temporary", "lost+found"])
def test_folders_that_hold_no_data_are_not_opened(tree, unwanted):
    (tree / "x" / unwanted).mkdir()
    with failing_disk(tree / "x" / unwanted):
        assert names(tree, "x") == ["x/a.csv", "x/b.csv", "x/y/a.csv"]


def test_a_file_does_not_make_a_delta_table(tree):
    (tree / "x/y/_delta_log").touch()
    assert names(tree, "x/y") == ["x/y/a.csv"]


@pytest.mark.parametrize(
    ("source", "hidden"),
    [
        ("predictions", "south"),
        ("predictions/*/*.parquet", "south"),
        ("predictions/*/0.parquet", "south/0.parquet"),
        ("predictions", "_delta_log"),
    ],
)
def test_rows_that_cannot_be_reached_stop_the_run(project, source, hidden):
    for (region,), rows in cases(0).partition_by("region", as_dict=True).items():
        project.write(f"predictions/{region}/0.parquet", rows.drop("label"))
    project.write_days([0], tables=["outcomes"]).configure(monitor({"source": source}))
    message = f'cannot reach ".*{Path(hidden).name}": Input/output error'
    with failing_disk(project.folder / "predictions" / hidden), pytest.raises(RunFailed, match=message):
        project.run(1)
    project.run(1)
    assert project.table("metrics")["n_predictions"].to_list() == [40]
    assert len(project.table("runs")) == 1
