"""What a rule finds: a stretch of windows in which one series is out of line."""

import calendar
import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple

from scorewatch.configs.alerts import Severity
from scorewatch.configs.schema import ALL


class Series(NamedTuple):
    model: str
    grain: str
    segment: str = ALL
    segment_value: str = ALL
    threshold: float | None = None
    top: float | None = None
    decision: bool = False
    """Whether it is the matrix of what was really done."""

    @property
    def is_whole(self) -> bool:
        return self.segment == ALL


class Move(NamedTuple):
    """A series' figure, beside what it should have been."""

    series: Series
    value: float
    expected: float


@dataclass(frozen=True)
class Finding:
    rule: str
    metric: str
    move: Move
    since: dt.date
    """Where the evidence begins."""
    opened: dt.date
    closed: dt.date | None
    """The first window in which the rule no longer holds."""
    latest: dt.date
    """The last window in which it is known to hold."""
    account: str
    """What moved, from what to what, since when and on how many rows."""
    columns: str
    """What to select to look further."""
    severity: Severity = "warning"
    others: tuple[Move, ...] = ()
    """The segments that share the cause, worst first."""
    remark: str = ""
    """A further line of the message."""

    @property
    def shown_on(self) -> dt.date:
        """The last day of the window that opened it."""
        if self.move.series.grain == "month":
            return self.opened.replace(day=calendar.monthrange(self.opened.year, self.opened.month)[1])
        return self.opened + dt.timedelta(days=6 if self.move.series.grain == "week" else 0)


def shown(number: float) -> str:
    if abs(number) >= 100 or float(number).is_integer():
        return f"{number:,.0f}"
    return f"{number:.3f}" if abs(number) >= 0.01 else f"{number:.2g}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def when(grain: str, date: dt.date) -> str:
    return f"on {date}" if grain == "day" else f"in the {grain} from {date}"
