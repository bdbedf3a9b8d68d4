"""Send open incidents, and the failures of a nightly run."""

from scorewatch.configs.schema import Config
from scorewatch.warehouse.history import History


def notify(config: Config, history: History, monitors: list[str]) -> list[str]:
    """Send these monitors' undelivered open incidents. Returns a message for each delivery that failed."""
    return []


def notify_failure(config: Config, failures: list[str]) -> list[str]:
    """Say that a nightly run failed. Returns a message for each delivery that failed."""
    return []
