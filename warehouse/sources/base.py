"""What every kind of source offers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from scorewatch.configs.errors import DataError

PART = "__part"


class Part(NamedTuple):
    """A piece of a source that changes as a whole, such as a file. Its `version` differs whenever its rows may."""

    name: str
    version: str


class Scan(NamedTuple):
    """Raw rows of some parts that have the same columns and types."""

    parts: Sequence[str]
    sql: str
    """A query for the source's own columns, and PART: the zero-based position of the row's part in `parts`."""
    types: dict[str, str]
    """The DuckDB type of each of the source's own columns."""
    files: Sequence[str] = ()
    """One Parquet file per part, if that is what the rows are. Such rows are cheap to read again and are not staged."""


class Source(Protocol):
    where: str
    """How messages name the source."""

    def parts(self) -> list[Part]:
        """What the source holds now. Raises EmptySource if that is nothing."""

    def scans(self, parts: Sequence[str]) -> list[Scan]:
        """Scans that together hold exactly the rows of these parts."""


class EmptySource(DataError):
    def __init__(self, message: str, *, awaited: bool = False) -> None:
        super().__init__(message)
        self.awaited = awaited
        """Whether the place is right and merely has nothing in it yet."""
