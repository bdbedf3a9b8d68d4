"""From findings to incidents: one for each cause, with its message."""

import datetime as dt
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from polars import col

from scorewatch.configs.figures import FIGURES
from scorewatch.metrics.rules.findings import Finding, Move, Series, shown
from scorewatch.metrics.rules.limits import LIMIT
from scorewatch.metrics.rules.record import Record

SAME_CAUSE = dt.timedelta(days=14)
DILUTED = 0.6
GONE_AFTER = {"day": dt.timedelta(days=45), "week": dt.timedelta(days=49), "month": dt.timedelta(days=100)}
MOST_NAMED = 3
LOOK_BACK = {"day": dt.timedelta(days=14), "week": dt.timedelta(weeks=8), "month": dt.timedelta(days=183)}


def without_the_departed(record: Record, findings: list[Finding]) -> Iterator[Finding]:
    """Close what would stay open for ever, because its model is retired or its series has ended while others go on."""
    if not findings:
        return
    ends = record.windows.filter(col("series").is_last_distinct()).select(*Series._fields[:4], "date")
    last = {Series(*key): date for *key, date in ends.iter_rows()}
    newest = max(last.values(), default=dt.date.min)
    for finding in findings:
        series = finding.move.series
        end, stopped = last.get(Series(*series[:4])), finding.rule == "volume"
        if end is None or finding.closed or finding.rule == "source_loss":
            yield finding
        elif series.model in record.monitor.retired:
            if finding.opened <= end:
                yield replace(finding, closed=end + dt.timedelta(days=1))
        elif (gone := max(end, finding.opened) + GONE_AFTER[series.grain]) <= newest:
            yield finding if stopped and series.is_whole else replace(finding, closed=gone)
        else:
            yield finding


def by_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Merge the findings of a model, rule and metric that have one cause. Each limit and its series stand alone."""
    groups: dict[object, list[Finding]] = {}
    for at, finding in enumerate(sorted(findings, key=_precedence)):
        key = at if finding.rule == LIMIT else (finding.move.series.model, finding.rule, finding.metric)
        leads = groups.setdefault(key, [])
        lead = next((at for at in reversed(range(len(leads))) if _explains(leads[at], finding)), None)
        if lead is None:
            leads.append(finding)
        else:
            leads[lead] = _joined(leads[lead], finding)
    return [lead for leads in groups.values() for lead in leads]


def _size(move: Move) -> float:
    return abs(move.value - move.expected)


def _precedence(finding: Finding) -> tuple[object, ...]:
    return finding.shown_on, not finding.move.series.is_whole, -_size(finding.move), str(finding.move.series)


def _explains(lead: Finding, later: Finding) -> bool:
    if lead.closed and lead.closed <= later.opened:
        return False
    if lead.move.series.is_whole:
        return lead.severity == "critical" or later.severity == "warning"
    # A segment's incident must not hide a new cause: one that comes much later, or that hits everyone as hard.
    diluted = _size(later.move) <= DILUTED * _size(lead.move)
    return later.opened - lead.opened <= SAME_CAUSE and (diluted or not later.move.series.is_whole)


def _joined(lead: Finding, later: Finding) -> Finding:
    named = {move.series[:4] for move in (lead.move, *lead.others)}
    others = lead.others if later.move.series[:4] in named else (*lead.others, later.move)
    return replace(
        lead,
        closed=lead.closed and later.closed and max(lead.closed, later.closed),
        latest=max(lead.latest, later.latest),
        others=tuple(sorted(others, key=_size, reverse=True)),
    )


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
    return "\n".join([*lines, f"Look further: {_query(monitor, finding)}"])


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
