"""SQL that reads dates and times from text and numbers."""

import re
from enum import IntEnum
from typing import NamedTuple

from scorewatch.warehouse.engine import literal, literals
from scorewatch.warehouse.sources.cells import Cells, Steps, trimmed

USUAL_SPELLINGS = "usual spellings"
_ZONE = r"\d (UTC|\w+/[\w/]+)$"  # abbreviations such as IST stand for several zones
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = r"(?:(?:[ ,:T_]+| at )(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(?:([ap])\.?m\.?)? *(.*))?"
_PIECES = ["date", "hour", "minute", "second", "fraction", "half", "zone"]
_NUMERIC_DATE = r"^\s*(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)\b"
_MONTH_NAMES = [
    layout.replace("M", month).replace("Y", year)
    for layout in ("%d-M-Y", "M-%d-Y", "%dMY")
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
]
_ORDERS = {
    "day first": ["%d-%m-%y", "%d-%m-%Y"],
    "month first": ["%m-%d-%y", "%m-%d-%Y"],
    "year first": ["%y-%m-%d"],
}


class Form(IntEnum):
    DAY = 0
    WALL_CLOCK = 1
    INSTANT = 2


class Time(NamedTuple):
    at: str
    """A TIMESTAMP, which is in UTC where the form is an instant."""
    form: str


def read_time(cells: Cells, steps: Steps, date_format: str | None) -> Time:
    """Most sources hold only ISO 8601, so while `date_format` is None any other value stops the query.

    With USUAL_SPELLINGS, a date such as 01/02/2026 stops it, for the order to be settled.
    """
    if date_format is None:
        at, form = _iso(cells.sql, steps)
        return Time(
            steps.add(f"coalesce({at}, CASE WHEN NOT {cells.are_missing} THEN {cells.refuse(USUAL_SPELLINGS)} END)"),
            form,
        )
    text, attempts = cells.sql, list[Time]()

    def unread() -> str:
        failed = "".join(f"{attempt.at} IS NULL AND " for attempt in attempts)
        return steps.add(f"CASE WHEN {failed}NOT {cells.are_missing} THEN {trimmed(text)} END")

    if "%" in date_format:
        attempts.append(_by_pattern(text, steps, date_format))
    attempts.append(_iso(text, steps))
    odd = unread()
    attempts.append(_from_number(steps.add(f"try_cast(replace({odd}, ',', '.') AS DOUBLE)"), odd, steps, date_format))
    attempts.append(_iso(_respelt(cells, unread(), steps, _order(date_format)), steps))
    return _first(attempts, f"{odd} IS NOT NULL", cells, steps, date_format)


def read_numeric_time(cells: Cells, number: str, steps: Steps, date_format: str | None) -> Time:
    if date_format and "%" in date_format:
        return read_time(cells, steps, date_format)
    attempt = _from_number(f"{number}::DOUBLE", number, steps, date_format)
    return _first([attempt], f"NOT isnan({number}::DOUBLE)", cells, steps, date_format)


def is_time(text: str) -> str:
    """Whether a value looks like a date, and not like a number or a version."""
    month = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    dates = [r"\d{4}[-/.]\d\d?[-/.]\d\d?", r"\d\d?[-/.]\d\d?[-/.]\d{4}", r"\d\d?/\d\d?/\d\d"]
    dates += [rf"\d\d?[- ]?{month}[- ]?\d\d(\d\d)?", rf"{month} \d\d?,? \d{{4}}"]
    pattern = "(?i)" + _WEEKDAY + "(" + "|".join(dates) + ")" + _CLOCK
    return f"regexp_full_match({text}, {literal(pattern)})"


def order_shown(text: str) -> str:
    """Whether the day or the month is first, if the value can be read in only one way. 31/01/26 may be in 2031."""
    first, second, year = (f"regexp_extract({text}, {literal(_NUMERIC_DATE)}, {group})" for group in (1, 2, 3))
    first, second = (f"try_cast({number} AS INTEGER)" for number in (first, second))
    return f"""CASE WHEN {first} > 12 THEN CASE WHEN {second} <= 12 AND strlen({year}) = 4 THEN 'day first' END
        WHEN {second} > 12 THEN 'month first' END"""


def _first(attempts: list[Time], present: str, cells: Cells, steps: Steps, date_format: str | None) -> Time:
    number = (
        'could count days or seconds from any start. Set `date_format` to "spreadsheet", "epoch" '
        'or a pattern such as "%Y%m"'
    )
    other = "is not a date or time such as 2026-01-31 09:30:00+01:00. Mend that value, or set `date_format`"
    if date_format and date_format != USUAL_SPELLINGS:
        number = other = f'is not a date in the form "{date_format}". Mend that value, or `date_format`'
    complaint = f"""CASE WHEN NOT {present} OR {cells.sql} IS NULL THEN NULL
        WHEN try_cast({cells.sql} AS DOUBLE) IS NULL THEN {cells.refuse(other)} ELSE {cells.refuse(number)} END"""
    forms = " ".join(f"WHEN {attempt.at} IS NOT NULL THEN {attempt.form}" for attempt in attempts)
    at = steps.add(f"coalesce({', '.join(attempt.at for attempt in attempts)}, {complaint})")
    return Time(at, steps.add(f"CASE {forms} END"))


def _iso(text: str, steps: Steps) -> Time:
    # The commonest forms come first, and are told without a regular expression.
    form = steps.add(
        rf"""CASE WHEN {text} IS NULL THEN NULL
        WHEN strlen({text}) = 19 AND {text} LIKE '%:__:__' THEN {Form.WALL_CLOCK:d}
        WHEN strlen({text}) <= 10 THEN {Form.DAY:d}
        WHEN suffix({text}, 'Z') OR contains({text}, '+') OR {text} LIKE '%:%-%' THEN {Form.INSTANT:d}
        WHEN ({text})[20] = '.' AND try_cast(substr({text}, 21) AS UINTEGER) IS NOT NULL THEN {Form.WALL_CLOCK:d}
        WHEN regexp_matches({text}, '[ T]\d\d?:\d\d(:\d\d(\.\d*)?)?$') THEN {Form.WALL_CLOCK:d}
        WHEN regexp_matches({text}, {literal(_ZONE)}) THEN {Form.INSTANT:d} END"""
    )
    at = steps.add(
        f"""CASE WHEN {form} < {Form.INSTANT:d} THEN try_cast({text} AS TIMESTAMP)
        WHEN {form} = {Form.INSTANT:d} THEN make_timestamp(epoch_us(try_cast({text} AS TIMESTAMPTZ))) END"""
    )
    # DuckDB takes 01-02-26 for a day in the year 1.
    return Time(steps.add(f"CASE WHEN {at} >= TIMESTAMP '0100-01-01' OR {text} LIKE '000%' THEN {at} END"), form)


def _by_pattern(text: str, steps: Steps, pattern: str) -> Time:
    form = Form.INSTANT if "%z" in pattern.lower() else Form.WALL_CLOCK if re.search("%-?[HI]", pattern) else Form.DAY
    at = steps.add(f"make_timestamp(epoch_us(try_strptime({text}, {literal(pattern)})))")
    return Time(steps.add(f"CASE WHEN {at} >= TIMESTAMP '0100-01-01' THEN {at} END"), f"{form:d}")


def _from_number(number: str, written: str, steps: Steps, date_format: str | None) -> Time:
    """Cases of a condition, a TIMESTAMP and a form. `number` is the DOUBLE nearest to what is `written`."""

    def after_1970(microseconds: str) -> str:
        return f"make_timestamp(round({microseconds})::BIGINT)"

    def digits(pattern: str, form: Form) -> tuple[str, str, str]:
        scale = 10 ** (len(pattern) - 2)
        parsed = f"try_strptime({number}::BIGINT::VARCHAR, '{pattern}')"
        return f"{number} BETWEEN {1900 * scale} AND {2200 * scale}", parsed, f"{form:d}"

    if date_format == "spreadsheet":
        form = f"CASE WHEN {number} % 1 = 0 THEN {Form.DAY:d} ELSE {Form.WALL_CLOCK:d} END"
        cases = [(f"{number} BETWEEN 0 AND 3e6", after_1970(f"round(({number} - 25569) * 86400) * 1e6"), form)]
    else:
        reach = 100 if date_format == "epoch" else 20
        # The units cannot be confused between 1973 and 2033. A DOUBLE would round nanoseconds into the next day.
        nanoseconds = f"coalesce(try_cast({written} AS HUGEINT) // 1000, {number} / 1000)"
        by_size = {10**8: f"{number} * 1e6", 10**11: f"{number} * 1e3", 10**14: number, 10**17: nanoseconds}
        cases = [
            (f"{number} >= {low} AND {number} < {low * reach}", after_1970(microseconds), f"{Form.INSTANT:d}")
            for low, microseconds in by_size.items()
        ]
        cases.append((f"{number} = 0", after_1970("0"), f"{Form.INSTANT:d}"))
        if date_format != "epoch":
            clocks = [digits(pattern, Form.WALL_CLOCK) for pattern in ("%Y%m%d%H%M", "%Y%m%d%H%M%S")]
            cases = [digits("%Y%m%d", Form.DAY), *clocks, *cases]
    known = f"CASE WHEN {number} IS NULL THEN NULL "
    return Time(
        steps.add(known + " ".join(f"WHEN {condition} THEN {at}" for condition, at, _ in cases) + " END"),
        known + " ".join(f"WHEN {condition} THEN {form}" for condition, _, form in cases) + " END",
    )


def _respelt(cells: Cells, text: str, steps: Steps, order: str | None) -> str:
    """The usual spellings of a date and time, as ISO 8601."""
    pattern = literal(f"(?i)^{_WEEKDAY}(.*?){_CLOCK}$")
    spaced = f"replace(replace({text}, '\N{NARROW NO-BREAK SPACE}', ' '), '\N{NO-BREAK SPACE}', ' ')"
    found = steps.add(
        f"CASE WHEN {text} IS NOT NULL THEN regexp_extract({spaced}, {pattern}, [{literals(_PIECES)}]) END"
    )
    date = steps.add(rf"regexp_replace({found}.date, '(?i)(?:(\d)(?:st|nd|rd|th)|(sep)t)?[-/., ]+', '\1\2-', 'g')")

    def parsed(formats: list[str]) -> str:
        return f"try_strptime({date}, [{literals(formats)}])"

    day = rf"""CASE WHEN regexp_matches({date}, '^\d{{4}}-') THEN {parsed(["%Y-%m-%d", "%Y-%b-%d", "%Y-%m"])}
        WHEN regexp_full_match({date}, '\d{{8}}') THEN {parsed(["%Y%m%d"])}
        WHEN regexp_full_match({date}, {literal(_NUMERIC_DATE)})
            THEN {parsed(_ORDERS[order]) if order else cells.refuse("date_format")}
        ELSE {parsed(_MONTH_NAMES)} END::DATE::VARCHAR"""
    hour = f"""CASE WHEN {found}.half = '' THEN {found}.hour
        ELSE ({found}.hour::INTEGER % 12 + 12 * (lower({found}.half) = 'p')::INTEGER)::VARCHAR END"""
    zone = rf"""CASE WHEN upper({found}.zone) IN ('Z', 'UTC', 'GMT') THEN 'Z'
        WHEN regexp_matches({found}.zone, '^(UTC|GMT)?[+-]\d') THEN ltrim({found}.zone, 'UTCGM')
        WHEN {found}.zone <> '' THEN ' ' || {found}.zone END"""
    seconds = f"lpad({found}.second, 2, '0'), '.', rpad({found}.fraction, 6, '0')"
    clock = (
        f"CASE WHEN {found}.hour = '' THEN '' ELSE concat(' ', {hour}, ':', {found}.minute, ':', {seconds}, {zone}) END"
    )
    return steps.add(f"CASE WHEN {text} IS NOT NULL THEN {day} || {clock} END")


def _order(date_format: str | None) -> str | None:
    """A pattern's order also serves for its dates with and without a time of day."""
    if first := re.match("%-?([dmyY])", date_format or ""):
        return {"d": "day first", "m": "month first"}.get(first[1], "year first")
    return date_format if date_format in _ORDERS else None
