"""A monitor's sources, opened."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from scorewatch.configs.schema import MISSING, Config, Monitor
from scorewatch.warehouse.development import Development
from scorewatch.warehouse.engine import Engine, literal, literals
from scorewatch.warehouse.fields import Fields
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
    fields: Fields
    development: Development | None

    @property
    def readers(self) -> dict[str, Reader]:
        return {"predictions": self.predictions} | ({"outcomes": self.outcomes} if self.outcomes else {})

    @property
    def ids(self) -> list[str]:
        return [f"id{i}" for i in range(len(self.monitor.predictions.id))]

    @property
    def has_id(self) -> str:
        """SQL for whether a row has every part of its id."""
        return " AND ".join(f"{column} IS NOT NULL" for column in self.ids)

    @property
    def shown_id(self) -> str:
        return f"concat_ws(', ', {', '.join(self.ids)})"

    @property
    def segments(self) -> list[str]:
        return [f"segment{i}" for i in range(len(self.monitor.segments))]

    def with_model(self, predictions: str) -> str:
        """Give every prediction a `model`, and keep the column as it is stored in `own_model`."""
        if not self.monitor.predictions.model:
            return f"SELECT *, {literal(self.name)} AS model, model AS own_model FROM ({predictions})"
        named = f"coalesce(nullif(model, ''), {literal(MISSING)})"
        return f"SELECT * REPLACE ({named} AS model), model AS own_model FROM ({predictions})"

    def model_number(self, models: list[str], step: int = 1, kind: str = "INTEGER") -> str:
        """SQL for `step` times the position among `models` of a row `with_model`."""
        if len(models) == 1:
            return f"0::{kind}"
        # On the stored column DuckDB works once per distinct name, and after a coalesce once per row.
        position = f"list_position([{literals(models)}], own_model)"
        number = f"('{list(range(0, step * len(models), step))}'::{kind}[])[{position}]"
        return f"coalesce({number}, {step * models.index(MISSING)}::{kind})" if MISSING in models else number

    @property
    def dates_outcomes(self) -> bool:
        return bool(self.monitor.outcomes and self.monitor.outcomes.time)

    @property
    def pairing(self) -> list[str]:
        """The columns that match a challenger's rows with the champion's."""
        return [*self.ids, "utc"] if self.monitor.champion else []

    @property
    def has_bare_scores(self) -> bool:
        """Whether a pulled row has no weight and no detail."""
        return [*self.fields.selected, *self.pairing] == ["score"]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        with ExitStack() as stack:
            for reader in reversed(self.readers.values()):
                stack.enter_context(reader.explaining())
            yield


def open_feed(config: Config, name: str, engine: Engine) -> Feed:
    monitor = config.monitors[name]
    predictions, outcomes, fields = monitor.predictions, monitor.outcomes, Fields.of(name, monitor)
    columns = Columns(
        f"[monitors.{name}]",
        config.timezone,
        ids=tuple(predictions.id),
        time=predictions.time,
        source_zone=predictions.timezone,
        cuts=(*monitor.fixed_cuts, *(monitor.bins or ())),
        model=predictions.model,
        segments=tuple(monitor.segments),
        observable=predictions.observable,
    )
    columns, outcome_reader = fields.with_predictions(columns), None
    if outcomes and outcomes.source:
        own = Columns(
            f"[monitors.{name}.outcomes]",
            config.timezone,
            ids=tuple(outcomes.id or predictions.id),
            outcome_time=outcomes.time,
            outcome_zone=outcomes.timezone,
        )
        own = fields.with_outcomes(own)
        outcome_reader = Reader(open_source(outcomes, own, config.folder, engine), own, engine)
    elif outcomes:
        zone = outcomes.timezone or predictions.timezone
        columns = replace(fields.with_outcomes(columns), outcome_time=outcomes.time, outcome_zone=zone)
    reader = Reader(open_source(predictions, columns, config.folder, engine), columns, engine)
    development = Development(config, name, engine) if monitor.development_sample else None
    return Feed(name, monitor, config.timezone, engine, reader, outcome_reader, fields, development)


def digest(*values: object) -> int:
    """64 bits that differ when the values do, in every process and release."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest())
