"""The HTML report."""

from scorewatch.configs.schema import Config
from scorewatch.warehouse.history import History


def refresh(config: Config, history: History) -> None:
    """The last step of `run`: write the report to its default place."""
