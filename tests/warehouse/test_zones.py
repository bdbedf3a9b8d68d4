import datetime as dt
import os

import polars as pl
import pytest

from scorewatch.warehouse.engine import connect
from scorewatch.warehouse.zones import to_local, to_utc
from tests.project import monitor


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
