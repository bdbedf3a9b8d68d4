"""What every kind of source offers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from scorewatch.configs.errors import DataError
from scorewatch.configs.sources import Spelling

PART = "__part"
UNSTATED = Spelling.model_construct()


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
    """The DuckDB type of each of the source's own columns. Those that are not wanted may be left out of `sql`."""
    files: Sequence[str] = ()
    """One Parquet file per part, if that is what the rows are."""
    untyped: Collection[str] = ()
    """The columns that are text only because the format has no types."""
    recover: Callable[[Exception], Scan] | None = None
    """Given a query's failure, a scan of tidied files. Raises a DataError if the rows themselves are at fault."""
    line_of: Callable[[int, str, str], int | None] | None = None
    """The first line of a part on which a column has a value."""

    def plus_text(self, columns: dict[str, str]) -> Scan:
        """With more untyped columns, each given as SQL that ends in its name."""
        if not columns:
            return self
        recover = self.recover
        return self._replace(
            sql=f"SELECT *, {', '.join(columns.values())} FROM ({self.sql})",
            types=self.types | dict.fromkeys(columns, "VARCHAR"),
            files=(),
            untyped=[*self.untyped, *columns],
            recover=(lambda error: recover(error).plus_text(columns)) if recover else None,
        )


class Wanted(NamedTuple):
    """The columns that will be read, so that a source can find its header and leave the rest behind."""

    names: tuple[str, ...] = ()
    """None at all stands for every column."""
    sql: str = ""
    """The user's SQL, which may name more."""

    def found_in(self, columns: Iterable[str]) -> int:
        return len(set(map(column_key, self.names)) & set(map(column_key, columns)))

    def are_in(self, columns: Iterable[str]) -> bool:
        return bool(self.names) and self.found_in(columns) == self.found_in(self.names)

    def among(self, columns: Collection[str]) -> list[str]:
        """Those of `columns` to fetch. If one is lacking that is all of them, for the message to offer."""
        if not self.are_in(columns):
            return list(columns)
        keys, sql = set(map(column_key, self.names)), self.sql.replace('""', '"').casefold()
        return [column for column in columns if column_key(column) in keys or column.casefold() in sql]


class Source(Protocol):
    where: str
    """How messages name the source."""
    spelling: Spelling

    def parts(self) -> list[Part]:
        """What the source holds now. Raises EmptySource if that is nothing."""

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        """Scans that together hold exactly the rows of these parts."""


class EmptySource(DataError):
    def __init__(self, message: str, *, awaited: bool = False) -> None:
        super().__init__(message)
        self.awaited = awaited
        """Whether the place is right and merely has nothing in it yet."""


class Unsettled(DataError):
    """The source can be read in several ways, and a key of its config must choose."""

    def __init__(self, message: str, key: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.key, self.choices = key, choices


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What is the same however a header is typed: "Customer ID " is customer_id."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
