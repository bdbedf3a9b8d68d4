"""What a run or a backfill is asked to do."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl
from polars import col

from scorewatch.configs.errors import ConfigError, suggest
from scorewatch.configs.schema import Config

LAST_AS_OF = dt.date(2140, 1, 1)


@dataclass(frozen=True)
class Request:
    command: Literal["run", "backfill"]
    as_of: dt.date
    start: dt.date = dt.date.min
    end: dt.date = dt.date.max
    monitors: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    restate: bool = False
    workers: int | None = None
    """Processes of this machine to measure on, whatever cluster the config names. With 1, this process does."""

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ConfigError(f"--end {self.end} is before --start {self.start}. Swap them.")
        if self.workers is not None and (not isinstance(self.workers, int) or self.workers < 1):
            raise ConfigError(f"--workers {self.workers!r} is not a number of processes. Give 1 or more.")
        if not dt.date(1971, 1, 1) <= self.as_of <= LAST_AS_OF:
            raise ConfigError(f"--as-of {self.as_of} is out of range. Give a day between 1971 and {LAST_AS_OF.year}.")

    @property
    def last_day(self) -> dt.date:
        return min(self.end, self.as_of - dt.timedelta(days=1))

    def monitors_in(self, config: Config) -> list[str]:
        for name in self.monitors:
            if name not in config.monitors:
                raise ConfigError(
                    f'{config.path.name} has no monitor "{name}". {suggest(name, config.monitors, "monitors")}'
                )
        return [name for name in config.monitors if name in self.monitors or not self.monitors]

    def has_model(self) -> pl.Expr:
        return col("model").is_in(self.models) if self.models else pl.lit(True)

    def overlaps(self, first: pl.Expr, last: pl.Expr) -> pl.Expr:
        return self.has_model() & (first <= self.end) & (last >= self.start)


def today(config: Config, now: dt.datetime | None = None) -> dt.date:
    return (now or dt.datetime.now(dt.UTC)).astimezone(ZoneInfo(config.timezone)).date()
