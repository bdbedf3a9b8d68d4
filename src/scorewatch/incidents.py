"""The Python API for alerts."""

from collections.abc import Sequence

import polars as pl

from scorewatch.api import DEFAULT_CONFIG, ConfigPath
from scorewatch.configs.errors import HistoryError
from scorewatch.configs.load import load_config
from scorewatch.flows.request import Request, today
from scorewatch.warehouse.history import History


def alerts(
    config: ConfigPath = DEFAULT_CONFIG, *, monitor: str | Sequence[str] = (), open_only: bool = False
) -> pl.DataFrame:
    """The incidents of the config's monitors, oldest first. `closed` is null while one is open."""
    loaded = load_config(config)
    chosen = (monitor,) if isinstance(monitor, str) else tuple(monitor)
    names = Request("run", today(loaded), monitors=chosen).monitors_in(loaded)
    history = History(loaded.history_folder)
    if not history.exists:  # an empty list would pass for good news
        raise HistoryError(f"Nothing has been judged, since {history.root} has no history. Try `scorewatch run`.")
    rows = pl.concat(history.read("alerts", name) for name in names).sort("opened", maintain_order=True)
    return rows.filter(pl.col("closed").is_null()) if open_only else rows
