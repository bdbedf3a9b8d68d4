"""SQL that reads numbers as people write them."""

from scorewatch.warehouse.engine import literal
from scorewatch.warehouse.sources.cells import Cells, Steps, trimmed

UNCLEAR = "unclear"
"""The decimal mark of a source that shows neither, or both."""
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER = {".": ",", ",": "."}


def read_number(cells: Cells, steps: Steps, decimal: str | None) -> str:
    """A DOUBLE. While `decimal` is None, the first comma stops the query for it to be settled."""
    text = cells.sql
    quick = f"try_cast({text} AS DOUBLE)"
    if decimal == ",":
        quick = f"CASE WHEN NOT contains({text}, '.') THEN try_cast(replace({text}, ',', '.') AS DOUBLE) END"
    plain = steps.add(quick)
    odd = steps.add(f"CASE WHEN {plain} IS NULL AND NOT {cells.are_missing} THEN {_bare(text)} END")
    # An exponent gives the double nearest to 12.3%, which a division does not.
    percent = f"CASE WHEN contains({text}, '%') THEN 'e-2' ELSE '' END"

    def read_with(mark: str) -> str:
        digits = f"translate({odd}, {literal(mark + _OTHER[mark] + _SPACERS)}, '.')"
        return f"CASE WHEN {_fits(odd, mark)} THEN try_cast({digits} || {percent} AS DOUBLE) END"

    first = "," if decimal == "," else "."
    doubt = ""
    if decimal is None:
        doubt = f"WHEN contains({odd}, ',') THEN {cells.refuse('decimal')}"
    elif decimal == UNCLEAR:
        problem = 'may have a decimal comma or a thousands comma. Set `decimal` to "," or "."'
        doubt = f"WHEN contains({odd}, ',') AND {_fits(odd, '.')} AND {_fits(odd, ',')} THEN {cells.refuse(problem)}"
    complaint = cells.refuse("is not a number. Mend that value, or leave it empty")
    return f"""CASE WHEN {odd} IS NULL THEN {plain} {doubt}
        ELSE coalesce({read_with(first)}, {read_with(_OTHER[first])}, {complaint}) END"""


def is_number(text: str) -> str:
    return f"(regexp_matches({text}, '[0-9]') AND ({_fits(_bare(text), '.')} OR {_fits(_bare(text), ',')}))"


def decimal_shown(text: str) -> str:
    """The decimal mark, if the value can be read in only one way."""
    point, comma = (_fits(_bare(text), mark) for mark in ".,")
    return f"CASE {point}::INTEGER - {comma}::INTEGER WHEN 1 THEN '.' WHEN -1 THEN ',' END"


def _bare(text: str) -> str:
    return trimmed(f"rtrim(replace({trimmed(text)}, '\N{MINUS SIGN}', '-'), '%\N{NARROW NO-BREAK SPACE}')")


def _fits(text: str, mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACERS}]\d{{3}})+"
    pattern = rf"[+-]?(\d*|{grouped})([{mark}]\d+)?([eE][+-]?\d+)?"
    return f"regexp_full_match({text}, {literal(pattern)})"
