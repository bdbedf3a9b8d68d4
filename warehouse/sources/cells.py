"""SQL that reads text cells, and stops at one that it cannot read."""

from typing import NamedTuple

from scorewatch.warehouse.engine import literal, literals
from scorewatch.warehouse.sources.base import PART

MISSING_WORDS = ("", "na", "n/a", "#n/a", "n.a.", "nan", "nat", "null", "(null)", "none", "<na>", "\\n")
MISSING_SIGNS = ("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?")  # these could be labels, but not numbers or dates
LONGEST_SHOWN = 80
_MARK, _GAP = "scorewatch cell", "\x1f"


class BadCell(NamedTuple):
    position: int
    """Of its part in the scan."""
    column: str
    problem: str
    """The rest of a sentence that starts "which...", or the key of Spelling that must be settled first."""
    value: str

    @classmethod
    def behind(cls, error: Exception) -> BadCell | None:
        fields = str(error).partition(_MARK)[2].split(_GAP)
        return cls(int(fields[1]), *fields[2:5]) if len(fields) > 5 else None


class Cells(NamedTuple):
    """A text column."""

    column: str
    sql: str

    def refuse(self, problem: str) -> str:
        fields = [literal(_MARK), PART, literal(self.column), literal(problem), f"left({self.sql}, {LONGEST_SHOWN})"]
        return f"error(concat_ws(chr({ord(_GAP)}), {', '.join(fields)}, ''))"

    @property
    def are_missing(self) -> str:
        return f"coalesce(lower({trimmed(self.sql)}) IN ({literals(MISSING_WORDS + MISSING_SIGNS)}), true)"


class Steps:
    """A query that grows by a column at a time. DuckDB computes an expression again wherever a CASE repeats it."""

    def __init__(self, rows: str) -> None:
        self.rows, self.count = rows, 0

    def add(self, expression: str) -> str:
        self.count += 1
        column = f"__step{self.count}"
        self.rows = f"SELECT *, {expression} AS {column} FROM ({self.rows})"
        return column


def trimmed(text: str) -> str:
    """Without the spaces, tabs and NULs that exports pad with."""
    return f"trim({text}, ' ' || chr(9) || chr(160) || chr(0))"


def cleaned(text: str) -> str:
    """Trimmed, and with each accent in one piece."""
    return f"nullif(nfc_normalize({trimmed(text)}), '')"
