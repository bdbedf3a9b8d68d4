"""From findings to incidents: one for each cause, and none that stays open for ever."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import replace

from polars import col

from scorewatch.metrics.rules.findings import Finding, Move, Series
from scorewatch.metrics.rules.limits import LIMIT
from scorewatch.metrics.rules.record import Record

SAME_CAUSE = dt.timedelta(days=14)
DILUTED = 0.6  # the most of a segment's move that it can explain in the whole population
GONE_AFTER = {"day": dt.timedelta(days=45), "week": dt.timedelta(days=49), "month": dt.timedelta(days=100)}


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
    for number, finding in enumerate(sorted(findings, key=_precedence)):
        key = number if finding.rule == LIMIT else (finding.move.series.model, finding.rule, finding.metric)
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
