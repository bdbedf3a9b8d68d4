"""What each part of a monitor's sources holds. It is kept between runs, so only new parts are read."""

import datetime as dt
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import polars as pl
from polars import col

from scorewatch.warehouse.history import History
from scorewatch.warehouse.sources.columns import IdKind
from scorewatch.warehouse.tables import conform, schema
from scorewatch.warehouse.transaction import Transaction, sync

# Databases and spreadsheets write 0001, 1899, 1900 or 1970 for a time that they do not have.
EARLIEST_DAY = dt.date(1971, 1, 1)
LATEST_DAY = dt.date(2149, 1, 1)  # the id index keeps a day in 16 bits

PART_KEY = ["side", "part"]
ZONES = ["zone", "source_zone", "outcome_zone"]
_PART = (pl.String, " ".join(PART_KEY))
SCHEMAS = {
    "parts": schema(
        _PART,
        (pl.String, "version"),
        (pl.UInt64, "reading signature query"),
        (pl.String, " ".join(ZONES)),
        (pl.Int64, "rows"),
        (pl.Date, "first_day"),
        (pl.List(pl.String), "id_kinds shards"),
        (pl.Boolean, "no_repeats"),
    ),
    "contents": schema(_PART, (pl.String, "model"), (pl.Date, "day"), (pl.Int64, "rows")),
    "labels": schema(_PART, (pl.String, "label"), (pl.Int64, "rows")),
    "units": schema(_PART, (pl.Date, "outcome_day"), (pl.Int64, "rows"), (pl.UInt32, "tag")),
    "links": schema(_PART, (pl.Date, "outcome_day day")),
}


@dataclass(frozen=True)
class Catalog:
    parts: pl.DataFrame
    """Each part of each `side`. Its `signature` covers its name and version; `reading` the settings used to read it,
    which include the ZONES, and `query` the user's query."""
    contents: pl.DataFrame
    """The rows of each model and day in each prediction part."""
    labels: pl.DataFrame
    """The rows of each spelling of a label."""
    units: pl.DataFrame
    """The rows of each outcome date in each outcome part, and their tag in the id index."""
    links: pl.DataFrame
    """The prediction days that a part's outcomes of one date may belong to."""
    shards: dict[str, Path] = field(default_factory=dict)
    """Where each file of the id index is now."""

    @classmethod
    def load(cls, history: History, monitor: str) -> Self:
        frames = {name: history.read_state(monitor, name, columns) for name, columns in SCHEMAS.items()}
        return cls(**frames, shards={file.stem: file for file in history.state_files(monitor, ".ids")})

    def save(self, history: History, change: Transaction, monitor: str, stored: Self) -> None:
        if self.parts.equals(stored.parts):
            return
        for name, frame in self.frames().items():
            history.write_state(change, monitor, name, frame)
        used = self._used_shards()
        for shard in used - set(stored.shards):
            change.adopt(history.state_folder(monitor) / f"{shard}.ids", self.shards[shard])
        for shard in set(stored.shards) - used:
            change.remove(stored.shards[shard])

    def sync_ahead(self, stored: Self) -> None:
        """Work for a spare thread, so that `save` need not wait for the disk. A failure here comes again there."""
        for shard in self._used_shards() - set(stored.shards):
            sync(self.shards[shard])

    def _used_shards(self) -> set[str]:
        return set(self.parts["shards"].explode().drop_nulls())

    def frames(self) -> dict[str, pl.DataFrame]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name in SCHEMAS}

    def only(self, parts: pl.DataFrame) -> Self:
        kept = {
            name: frame.join(parts, on=PART_KEY, how="semi", maintain_order="left")
            for name, frame in self.frames().items()
        }
        return replace(self, **kept, shards=self.shards)

    def plus(self, **rows: pl.DataFrame) -> Self:
        frames = self.frames()
        frames |= {name: pl.concat([frames[name], conform(new, SCHEMAS[name])]) for name, new in rows.items()}
        return replace(self, **frames, shards=self.shards)

    @property
    def id_kinds(self) -> list[IdKind]:
        return shared_kinds(self.parts["id_kinds"].unique().to_list())

    def days_that_may_repeat(self) -> pl.Series:
        """The id index rules out predictions logged twice if it found none, and saw a model's day all together."""
        parts = self.parts.select(*PART_KEY, col("no_repeats").fill_null(False), shard=col("shards").list.first())
        seen = self.contents.join(parts, on=PART_KEY).select("model", "day", "no_repeats", "shard").unique()
        return seen.filter(~col("no_repeats") | pl.struct("model", "day").is_duplicated())["day"].unique()


def shared_kinds(kinds_of_parts: list[list[IdKind]]) -> list[IdKind]:
    """How each id column is compared: as it is stored if all parts agree, or else as a number."""
    return [kinds[0] if len(set(kinds)) == 1 else "number" for kinds in zip(*kinds_of_parts, strict=False)]
