import datetime as dt
import os

import polars as pl
import pytest

from scorewatch import DataError
from scorewatch.flows import plan
from scorewatch.warehouse import survey
from scorewatch.warehouse.engine import connect
from scorewatch.warehouse.sources import conversion
from scorewatch.warehouse.zones import to_local, to_utc
from tests.project import at, day, monitor
from tests.warehouse.sources.reading import read


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"]
)
def test_the_weekly_lookup_equals_duckdbs_conversion(zone):
    times = "SELECT range AS t FROM range(TIMESTAMP '1998-01-01', TIMESTAMP '2042-01-01', INTERVAL 307 MINUTE)"
    wrong = f"""{to_local("t", zone)} <> timezone('{zone}', t::TIMESTAMPTZ)
        OR {to_utc("t", zone)} <> timezone('{zone}', t)::TIMESTAMP"""
    assert connect().sql(f"SELECT count(*) FROM ({times}) WHERE {wrong}").fetchall() == [(0,)]


@pytest.mark.parametrize("host", ["Asia/Tokyo", "America/Los_Angeles"])
def test_days_begin_in_the_configured_zone_whatever_the_hosts(project, host):
    early = pl.Series([dt.datetime(2026, 3, 9, 3, 30)])
    stored = {
        "instant": (early.dt.replace_time_zone("UTC"), None),
        "text": (["2026-03-09T08:30:00+05:00"], None),
        "own_zone": (early, "UTC"),
        "wall_clock": (early, None),
        "date": (early.dt.date(), "UTC"),
    }
    for name, (times, _) in stored.items():
        project.write(f"{name}.parquet", {"ts": times, "score": [0.5], "label": [1]})
    monitors = {
        name: monitor({"source": f"{name}.parquet", "id": None, "timezone": zone}, {"source": None, "id": None})
        for name, (_, zone) in stored.items()
    }
    project.configure(timezone="America/New_York", monitors=monitors)
    assert project.cli("run", "--as-of", "2026-04-01", env=os.environ | {"TZ": host}).returncode == 0
    days = {name: date.day for name, date in project.table("metrics").select("monitor", "date").rows()}
    assert days == {"instant": 8, "text": 8, "own_zone": 8, "wall_clock": 9, "date": 9}


@pytest.mark.parametrize("query", [None, "from source"])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_an_instant_of_any_precision_keeps_its_zone(project, unit, query):
    for name, own in {"a": unit, "b": "us"}.items():
        project.write(f"p/{name}.parquet", {"ts": pl.Series([at(1, 2)]).cast(pl.Datetime(own, "UTC"))})
    found = read(project.folder / "p", {"query": query}, time="ts", zone="America/New_York")
    assert found.rows() == [(at(0, 21), at(1, 2))] * 2


def test_a_query_refuses_nanoseconds_with_and_without_a_zone(project):
    for zone in ("UTC", None):
        project.write(f"p/{zone}.parquet", {"ts": pl.Series([at(0)]).cast(pl.Datetime("ns", zone))})
    with pytest.raises(DataError, match="has a time zone in only some files"):
        read(project.folder / "p", {"query": "from source"}, time="ts")


@pytest.mark.parametrize("dtype", [pl.Datetime("ns"), pl.Datetime("ns", "UTC"), pl.Int64, pl.String])
def test_a_days_last_nanosecond_is_of_that_day(project, dtype):
    last = pl.Series([at(1, 0)], dtype=pl.Datetime("ns")).cast(pl.Int64) - 1
    found = read(project.write("a.parquet", {"ts": last.cast(dtype)}), time="ts")
    assert found["local"].to_list() == [at(1, 0) - dt.timedelta(microseconds=1)]


def test_days_that_an_earlier_release_read_otherwise_are_mended(project, monkeypatch):
    times = pl.Series([at(1, 2), at(1, 12)]).cast(pl.Datetime("ns", "UTC"))
    project.write("predictions/a.parquet", {"ts": times, "score": 0.5})
    project.configure(monitor({"id": None}) | {"outcomes": None}, timezone="America/New_York")
    with monkeypatch.context() as earlier:
        earlier.setattr(conversion, "has_zone", lambda _: False)
        earlier.setattr(survey, "READING_VERSION", None)
        earlier.setattr(plan, "FIGURES_VERSION", None)
        project.run(3)
    assert project.table("metrics")["date", "n_predictions"].rows() == [(day(1), 2)]
    assert project.run(3)[0].frozen_days == 0
    assert project.table("metrics")["date", "n_predictions"].rows() == [(day(0), 1), (day(1), 1)]
