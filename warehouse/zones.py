"""SQL that moves timestamps between UTC and a zone's wall clock.

DuckDB's own conversion costs about 110 ns a row, more than the whole join. So a zone's offset is
looked up by week, and that conversion is left with the weeks near a clock change.
"""

from functools import cache

from scorewatch.warehouse.engine import connect, literal

INSTANT = "TIMESTAMP WITH TIME ZONE"
_WEEK = 7 * 86_400 * 10**6
_FIRST_WEEK, _WEEKS = 1565, 2100  # 2000 to 2040


def to_local(utc: str, zone: str) -> str:
    return _shift(utc, zone, "+", _exact_local(utc, zone))


def to_utc(local: str, zone: str) -> str:
    return _shift(local, zone, "-", without_zone(f"timezone({literal(zone)}, {local})"))


def has_zone(kind: str) -> bool:
    return kind in (INSTANT, "TIMESTAMPTZ_NS")


def as_timestamp(time: str, kind: str) -> str:
    """A date or time of any DuckDB type as a TIMESTAMP, which is in UTC if it had a zone."""
    if kind.endswith("_NS"):  # a cast would round a day's last nanoseconds into the next day
        return f"coalesce(make_timestamp(epoch_ns({time}) // 1000), {time}::TIMESTAMP)"
    return without_zone(time) if kind == INSTANT else f"{time}::TIMESTAMP"


def without_zone(instant: str) -> str:
    """A TIMESTAMPTZ as the TIMESTAMP that it is in UTC."""
    return f"CASE WHEN isfinite({instant}) THEN make_timestamp(epoch_us({instant})) ELSE {instant}::TIMESTAMP END"


def _exact_local(utc: str, zone: str) -> str:
    return f"timezone({literal(zone)}, timezone('UTC', {utc}))"


def _shift(time: str, zone: str, sign: str, exact: str) -> str:
    if zone == "UTC":
        return time
    week = f"greatest(epoch_us({time}) // {_WEEK} - {_FIRST_WEEK - 1}, 0)"
    minutes = f"({literal(_weekly_offsets(zone))}::BIGINT[])[{week}]"
    return f"coalesce(make_timestamp(epoch_us({time}) {sign} {minutes} * 60000000), {exact})"


@cache
def _weekly_offsets(zone: str) -> str:
    """Minutes east of UTC for each week, or NULL if that changes within a day of the week."""

    def offset(day: int) -> str:
        utc = f"make_timestamp(range * {_WEEK}) + INTERVAL ({day}) DAY"
        return f"date_diff('minute', {utc}, {_exact_local(utc, zone)})"

    with connect() as connection:
        steady = f"CASE WHEN {offset(-1)} = {offset(8)} THEN {offset(0)} END"
        weeks = f"range({_FIRST_WEEK}, {_FIRST_WEEK + _WEEKS})"
        return str(connection.execute(f"SELECT list({steady} ORDER BY range)::VARCHAR FROM {weeks}").fetchall()[0][0])
