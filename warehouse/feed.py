"""A monitor's sources, opened."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import polars as pl

from scorewatch.configs.schema import MISSING, Config, Monitor
from scorewatch.warehouse.engine import Engine, literal
from scorewatch.warehouse.labels import Classes, LabelRules, classify
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader


@dataclass(frozen=True)
class Feed:
    name: str
    monitor: Monitor
    zone: str
    engine: Engine
    predictions: Reader
    outcomes: Reader | None
    """None unless the outcomes are in a table of their own."""

    @property
    def readers(self) -> dict[str, Reader]:
        return {"predictions": self.predictions} | ({"outcomes": self.outcomes} if self.outcomes else {})

    @property
    def ids(self) -> list[str]:
        return [f"id{i}" for i in range(len(self.monitor.predictions.id))]

    @property
    def segments(self) -> list[str]:
        return [f"segment{i}" for i in range(len(self.monitor.segments))]

    def with_model(self, predictions: str) -> str:
        """Give every prediction a `model`, and keep the column as it is stored in `own_model`."""
        if not self.monitor.predictions.model:
            return f"SELECT *, {literal(self.name)} AS model, model AS own_model FROM ({predictions})"
        named = f"coalesce(nullif(model, ''), {literal(MISSING)})"
        return f"SELECT * REPLACE ({named} AS model), model AS own_model FROM ({predictions})"

    @property
    def dates_outcomes(self) -> bool:
        return bool(self.monitor.outcomes and self.monitor.outcomes.time)

    def classes(self, labels: pl.DataFrame) -> Classes:
        outcomes, section = self.monitor.outcomes, f"[monitors.{self.name}.outcomes]"
        if not outcomes or not outcomes.label:
            return Classes([], [])
        hints = f"set `positive` in {section}", f"List it under `unlabelled` in {section}"
        return classify(labels, LabelRules(outcomes.label, outcomes.positive, outcomes.unlabelled, *hints))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        with ExitStack() as stack:
            for reader in reversed(self.readers.values()):
                stack.enter_context(reader.explaining())
            yield


def open_feed(config: Config, name: str, engine: Engine) -> Feed:
    monitor = config.monitors[name]
    predictions, outcomes = monitor.predictions, monitor.outcomes
    columns = Columns(
        f"[monitors.{name}]",
        config.timezone,
        ids=tuple(predictions.id),
        time=predictions.time,
        source_zone=predictions.timezone,
        score=predictions.score,
        model=predictions.model,
        segments=tuple(monitor.segments),
        observable=predictions.observable,
    )
    outcome_reader = None
    if outcomes and outcomes.source:
        own = Columns(
            f"[monitors.{name}.outcomes]",
            config.timezone,
            ids=tuple(outcomes.id or predictions.id),
            label=outcomes.label,
            outcome_time=outcomes.time,
            outcome_zone=outcomes.timezone,
        )
        outcome_reader = Reader(open_source(outcomes, own, config.folder, engine), own, engine)
    elif outcomes:
        zone = outcomes.timezone or predictions.timezone
        columns = replace(columns, label=outcomes.label, outcome_time=outcomes.time, outcome_zone=zone)
    reader = Reader(open_source(predictions, columns, config.folder, engine), columns, engine)
    return Feed(name, monitor, config.timezone, engine, reader, outcome_reader)


def digest(*values: object) -> int:
    """64 bits that differ when the values do, in every process and release."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest())
