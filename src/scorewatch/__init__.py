"""Exact, quiet and fast batch monitoring for scoring models."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scorewatch.api import alerts, backfill, plan, report, run, sql, status
    from scorewatch.configs.errors import ConfigError, DataError, HistoryError, ScorewatchError
    from scorewatch.evaluation import evaluate
    from scorewatch.flows.pipeline import MonitorResult, RunFailed

__version__ = "0.1.0"
__all__ = [
    "ConfigError",
    "DataError",
    "HistoryError",
    "MonitorResult",
    "RunFailed",
    "ScorewatchError",
    "alerts",
    "backfill",
    "evaluate",
    "plan",
    "report",
    "run",
    "sql",
    "status",
]
# Names load on first use, so that `scorewatch --help` need not import Polars.
_HOMES = {
    **dict.fromkeys(["alerts", "backfill", "plan", "report", "run", "sql", "status"], "api"),
    **dict.fromkeys(["ConfigError", "DataError", "HistoryError", "ScorewatchError"], "configs.errors"),
    **dict.fromkeys(["MonitorResult", "RunFailed"], "flows.pipeline"),
    "evaluate": "evaluation",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'scorewatch' has no attribute '{name}'")
        return getattr(import_module(f"scorewatch.{_HOMES[name]}"), name)
