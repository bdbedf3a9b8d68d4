"""What a worker does: open the sources, measure one group of periods, and return the figures. It never sees history."""

import logging
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from distributed import get_worker

from scorewatch import __version__
from scorewatch.configs.errors import ConfigError, DataError, ScorewatchError, TransientError
from scorewatch.configs.schema import Config
from scorewatch.configs.secrets import mask
from scorewatch.flows.compute import Measured, days_needed, measure_periods
from scorewatch.flows.ledger import MODEL_DAY, Baseline
from scorewatch.flows.pipeline import as_message
from scorewatch.flows.plan import Planner
from scorewatch.flows.sampler import Sampler
from scorewatch.warehouse.catalog import PART_KEY
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.feed import Feed, open_feed
from scorewatch.warehouse.transaction import writing

MOST_WARNINGS = 10_000


class Done(NamedTuple):
    measured: Measured
    warnings: list[str]


class Job:
    """Not a dataclass: Dask would log its fields and Prefect walk through them, and a source may hold a password."""

    def __init__(self, config: Config, monitor: str, planner: Planner, baseline: Baseline, members: pl.DataFrame):
        self._config = config.model_copy(update={"notify": [], "monitors": {monitor: config.monitors[monitor]}})
        self._monitor, self._baseline, self._members = monitor, baseline, members
        self._planner = replace(planner)  # without the frames that it has cached
        self._version = __version__
        self.days = planner.days.join(days_needed(planner, members), on=MODEL_DAY, how="semi")
        self.subject = f"{monitor} {members['day'].min()!s} to {members['day'].max()!s}"

    def run(self) -> Done | ScorewatchError:
        """An error is returned, since Dask would log one that is raised, with a traceback and unmasked."""
        logger, kept = logging.getLogger("scorewatch"), BufferingHandler(MOST_WARNINGS)
        kept.setLevel(logging.WARNING)
        logger.addHandler(kept)
        try:
            return Done(self._measure(), [mask(record.getMessage()) for record in kept.buffer])
        except Exception as error:
            return as_message(error)
        finally:
            logger.removeHandler(kept)

    def _measure(self) -> Measured:
        if self._version != __version__:
            raise ConfigError(
                f"A Dask worker has scorewatch {__version__}. Install {self._version} there, as it is here."
            )
        # Dask empties the folder of a worker that was killed when it starts the next one.
        folder = Path(get_worker().local_directory)
        with writing(folder), TemporaryDirectory(dir=folder) as scratch, Engine(Path(scratch)) as engine:
            feed = open_feed(self._config, self._monitor, engine)
            self._check_parts(feed)
            sampler = Sampler(feed, self._planner, lambda rows: None)
            return measure_periods(feed, self._planner, sampler, self._baseline, self._members)

    def _check_parts(self, feed: Feed) -> None:
        """The parts that feed this group must be as they were planned. Others may come and go."""
        catalog = self._planner.catalog
        feeders = pl.concat(
            [
                catalog.contents.join(self.days, on=MODEL_DAY, how="semi").select(PART_KEY),
                self._planner.links.filter(side="outcomes").join(self.days, on="day", how="semi").select(PART_KEY),
            ]
        )
        planned = catalog.parts.join(feeders, on=PART_KEY, how="semi").sort(PART_KEY)
        for side, part, version in planned.select(*PART_KEY, "version").rows():
            reader = feed.readers[side]
            if reader.versions.get(part) == version:
                continue
            if reader.absence:
                raise DataError(f"On a Dask worker, {reader.absence} Workers need the sources at the same paths.")
            raise TransientError(
                f"{part} changed while it was read, or a Dask worker has only a copy of it. "
                "Run again, with every worker reading the same source."
            )
