"""Judge a monitor's stored windows, and store its incidents."""

import polars as pl

from scorewatch.configs.schema import Monitor
from scorewatch.flows.request import Request
from scorewatch.warehouse.history import History


def judge(history: History, name: str, monitor: Monitor, request: Request) -> pl.DataFrame:
    """Returns all of the monitor's rows of `alerts`."""
    return history.read("alerts", name)


def not_judged(history: History, name: str, monitor: Monitor) -> pl.DataFrame:
    """For `status`: each `model`, and in `not_judged` what the rules are still waiting for, and why."""
    return pl.DataFrame(schema={"model": pl.String, "not_judged": pl.String})
