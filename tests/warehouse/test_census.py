"""Counts taken from Parquet's statistics equal those of a scan."""

import datetime as dt

import polars as pl
import pyarrow.parquet as pq
import pytest

from scorewatch.warehouse.sources import parquet
from tests.project import at, day, monitor

LAST_NANOSECOND = pl.Series([at(1, 0)], dtype=pl.Datetime("ns")) - pl.Series([1], dtype=pl.Duration("ns"))
TABLES = {
    "a model to each row group": ([at(0)] * 4, ["a", "a", "é模", "é模"]),
    "models mixed": ([at(0)] * 4, ["a", "b", "a", "b"]),
    "a day to each row group": ([at(0), at(0), at(1), at(1)], ["a"] * 4),
    "over midnight": ([at(0, 23), at(1, 0), at(1), at(1)], ["a"] * 4),
    "a time is missing": ([at(0), None, at(0), at(0)], ["a"] * 4),
    "a model is missing": ([at(0)] * 4, ["a", None, "", ""]),
    "long names": ([at(0)] * 4, ["m" * 5_000 + end for end in "abab"]),
    "dates": ([day(0)] * 4, ["a"] * 4),
    "instants": (pl.Series([at(0, 2), at(0, 3), at(0), at(0)]).dt.replace_time_zone("Asia/Tokyo"), ["a"] * 4),
    "nanoseconds": (pl.concat([LAST_NANOSECOND] * 4), ["a"] * 4),
    "instants in nanoseconds": (pl.concat([LAST_NANOSECOND] * 4).dt.replace_time_zone("UTC"), ["a"] * 4),
}


def catalogued(project, monkeypatch, least_bytes):
    monkeypatch.setattr(parquet, "LEAST_BYTES_TO_ASK", least_bytes)
    return project.plan(400).select("model", "date", "rows").sort(pl.all()).rows()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize("name", TABLES)
def test_statistics_count_as_a_scan_does(project, monkeypatch, name, zone):
    times, models = TABLES[name]
    rows = pl.DataFrame({"ts": times, "model": models, "score": 0.5})
    rows.write_parquet(project.folder / "polars.parquet", row_group_size=2)
    pq.write_table(rows.to_arrow(), project.folder / "arrow.parquet", row_group_size=2)
    pq.write_table(rows.to_arrow(), project.folder / "bare.parquet", write_statistics=False)
    predictions = {"source": "*.parquet", "id": None, "model": "model"}
    project.configure(monitor(predictions) | {"outcomes": None}, timezone=zone)
    scanned = catalogued(project, monkeypatch, 10**9)
    assert sum(count for *_, count in scanned) == 3 * rows["ts"].count()
    assert catalogued(project, monkeypatch, 0) == scanned
    assert project.backfill()[0].rows == 3 * rows["ts"].count()


def test_a_folders_name_outranks_the_files_statistics(project, monkeypatch):
    project.write("in/model=new/a.parquet", {"ts": [at(0)], "model": "old", "score": 0.5})
    project.configure(monitor({"source": "in", "id": None, "model": "model"}) | {"outcomes": None})
    assert catalogued(project, monkeypatch, 0) == catalogued(project, monkeypatch, 10**9)


def test_a_stray_year_is_left_out(project, monkeypatch):
    far = pl.Series([2**62], dtype=pl.Datetime("us"))
    for name, times in {"far": far, "old": [dt.datetime(1, 1, 1)], "good": [at(0)]}.items():
        project.write(f"predictions/{name}.parquet", {"ts": times, "model": "a", "score": 0.5})
    project.configure(monitor({"id": None, "model": "model"}) | {"outcomes": None})
    assert catalogued(project, monkeypatch, 0) == [("a", day(0), 1)]
