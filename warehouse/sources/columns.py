"""The columns wanted from a source. Everything else reads them as these typed columns:

id0, id1...                     BIGINT or VARCHAR
local, utc                      the prediction's time on the project's wall clock, and in UTC
score                           DOUBLE, NULL where it is missing or NaN
model, segment0, segment1...    VARCHAR
observable                      BOOLEAN
label, label_number             a label as VARCHAR, or else as an integer or BOOLEAN. The other of the two is NULL
outcome_local, outcome_utc      the outcome's time
whole_day                       whether the outcome's time is only a date
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from scorewatch.configs.errors import DataError, listing, suggest
from scorewatch.warehouse.sources.base import Wanted, column_key

IdKind = Literal["integer", "number", "text"]


@dataclass(frozen=True)
class Columns:
    """The columns wanted from a source, by their own names."""

    section: str
    """Where the user named them, for messages."""
    zone: str = "UTC"
    source_zone: str | None = None
    outcome_zone: str | None = None
    ids: tuple[str, ...] = ()
    time: str | None = None
    score: str | None = None
    cuts: tuple[float, ...] = ()
    """The thresholds and edges that the score is compared with."""
    model: str | None = None
    segments: tuple[str, ...] = ()
    observable: str | None = None
    label: str | None = None
    outcome_time: str | None = None
    extras: tuple[tuple[str, str, str], ...] = ()
    """More typed columns: each one's name, its own column or SQL, and its kind.

    A "number" is a DOUBLE, "text" is like a label, and a "condition" is the user's SQL as a BOOLEAN.
    A "feature" is a DOUBLE if the column holds numbers, and else text.
    """
    spelling: tuple[tuple[str, str], ...] = ()
    """The source's stated Spelling, which a Reader fills in: with another, the same parts have other rows."""

    def of_kind(self, *kinds: str) -> dict[str, str]:
        return {typed: own for typed, own, kind in self.extras if kind in kinds}

    @property
    def conditions(self) -> dict[str, str]:
        """The user's SQL for each BOOLEAN column, which is named after its key in the config."""
        observable = {"observable": f"coalesce(({self.observable}\n)::BOOLEAN, false)"} if self.observable else {}
        return observable | {typed: f"({sql}\n)::BOOLEAN" for typed, sql in self.of_kind("condition").items()}

    @property
    def optional(self) -> tuple[str, ...]:
        """The columns that a table may have gained since its first parts were written."""
        return (*self.segments, *self.of_kind("feature").values())

    @property
    def wanted(self) -> Wanted:
        every = (*self.names, self.time, self.score, self.outcome_time, self.label)
        extras = self.of_kind("number", "feature").values()
        return Wanted(tuple(filter(None, (*every, *extras))), " ".join(self.conditions.values()))

    @property
    def names(self) -> tuple[str, ...]:
        """The columns whose values name things, and so keep their spelling."""
        return tuple(filter(None, (*self.ids, self.model, *self.segments, *self.of_kind("text").values())))


def find_column(wanted: str, columns: Collection[str], where: str, section: str) -> str:
    if wanted in columns:
        return wanted
    alike = [own for own in columns if column_key(own) == column_key(wanted)]
    if len(alike) > 1:
        raise DataError(f'{where}: "{wanted}" could be any of the columns {listing(alike)}. Name one exactly.')
    if not alike:
        raise DataError(
            f'{where}: there is no column "{wanted}", which {section} names. {suggest(wanted, columns, "columns")}'
        )
    return alike[0]
