"""What is stored and sent of an incident: its message and its value."""

import datetime as dt
import math

from scorewatch.configs.figures import FIGURES
from scorewatch.metrics.rules.findings import Finding, Series, shown

MOST_NAMED = 3
BEFORE_QUERY = "\nLook further: "
LOOK_BACK = {"day": dt.timedelta(days=14), "week": dt.timedelta(weeks=8), "month": dt.timedelta(days=183)}


def message(monitor: str, finding: Finding) -> str:
    series = finding.move.series
    where = "" if series.is_whole else f", {_population(series)}"
    lines = [f"{monitor}, model {series.model}{where}: {finding.metric}{_cut(series)} {finding.account}"]
    if finding.others:
        named = [
            f"{_population(move.series)}{'' if _cut(move.series) == _cut(series) else _cut(move.series)} "
            f"({shown(move.value)}, expected {shown(move.expected)})"
            for move in finding.others[:MOST_NAMED]
        ]
        more = len(finding.others) - MOST_NAMED
        opening = "Worst segments" if series.is_whole else "Also"
        lines.append(f"{opening}: {', '.join(named)}{f' and {more:,} more' if more > 0 else ''}.")
    lines += [finding.remark] if finding.remark else []
    return "\n".join(lines) + BEFORE_QUERY + _query(monitor, finding)


def value(finding: Finding) -> float | None:
    return None if math.isnan(finding.move.value) else float(finding.move.value)


def _population(series: Series) -> str:
    return "the whole population" if series.is_whole else f"{series.segment} = {series.segment_value}"


def _cut(series: Series) -> str:
    if series.decision:
        return " of the decisions taken"
    if series.top is not None:
        return f" in the top {100 * series.top:g}%"
    return "" if series.threshold is None else f" at threshold {series.threshold:g}"


def _query(monitor: str, finding: Finding) -> str:
    series = finding.move.series
    equal_to = {"monitor": monitor, **series._asdict(), "decision": None}
    conditions = [f"{name} = {_literal(each)}" for name, each in equal_to.items() if each is not None]
    conditions += ["threshold IS NULL AND top IS NULL"] if series.decision else []
    if series.is_whole:
        conditions.remove("segment_value = 'all'")
    return (
        f"SELECT date, {finding.columns} "
        f"FROM {FIGURES[finding.metric].table} WHERE {' AND '.join(conditions)} "
        f"AND date >= '{finding.since - LOOK_BACK[series.grain]}' ORDER BY date"
    )


def _literal(each: str | float) -> str:
    return "'" + each.replace("'", "''") + "'" if isinstance(each, str) else repr(each)
