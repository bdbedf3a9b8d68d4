"""Feature drift: one incident however many features move, and an explanation for the other incidents."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from scorewatch.metrics.rules.drift import Track, track_of
from scorewatch.metrics.rules.findings import Finding, Move, Series, counted, shown
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.rules.signals import psi_parts

RULE = "feature_drift"
UNEXPLAINED = ("volume", "outcomes", "source_loss", "challenger")
MOST_NAMED = 5
WORTH_NAMING = 0.02  # of PSI
COLUMNS = "feature, rank, feature_psi, missing_share, new_categories"


def with_features(record: Record, incidents: list[Finding]) -> list[Finding]:
    """Add the incidents of feature drift, and name the features that moved in the other open ones."""
    if record.tables["features"].is_empty():
        return incidents
    # Features take the place of segments, and so get the same allowance for their number.
    windows = record.beside("features", "feature").with_columns(segment=pl.lit("feature"), segment_value=col("feature"))
    windows, signal, watch = psi_parts(windows, "feature_psi", RULE, COLUMNS)
    track = track_of(record, windows, signal)
    if track is None:
        return incidents
    return [*(_explained(track, each) for each in incidents), *map(_as_one, _overlapping(track.findings(watch)))]


def _explained(track: Track, incident: Finding) -> Finding:
    if incident.closed or incident.rule in UNEXPLAINED:
        return incident
    own = [at for at, each in enumerate(track.series) if each.model == incident.move.series.model]
    first, last = ((day - dt.date(1970, 1, 1)).days for day in (incident.since, incident.shown_on))
    change = np.asarray(track.value - track.baseline.level)
    moves = track.moves(own, change, (first, last))
    moves = [move for move in moves if move.value - move.expected >= WORTH_NAMING]
    return replace(incident, remark=_ranked(moves)) if moves else incident


def _overlapping(findings: Iterable[Finding]) -> list[list[Finding]]:
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda each: (each.move.series.model, each.opened, -each.move.value)):
        same_model = groups and groups[-1][0].move.series.model == finding.move.series.model
        if same_model and any(each.closed is None or each.closed > finding.opened for each in groups[-1]):
            groups[-1].append(finding)
        else:
            groups.append([finding])
    return groups


def _as_one(group: list[Finding]) -> Finding:
    lead, closings = group[0], [each.closed for each in group if each.closed]
    worst = {each.move.series: each.move for each in sorted(group, key=lambda each: each.move.value)}
    moves = sorted(worst.values(), key=lambda move: move.expected - move.value)
    first = lead.move.series.segment_value
    return replace(
        lead,
        move=lead.move._replace(series=Series(*lead.move.series[:2])),
        closed=max(closings) if len(closings) == len(group) else None,
        latest=max(each.latest for each in group),
        account=f"shows drift in {counted(len(moves), 'feature')}. For {first} it {lead.account}",
        remark=_ranked(moves) if len(moves) > 1 else "",
    )


def _ranked(moves: list[Move]) -> str:
    named = [f"{each.series.segment_value} ({shown(each.value)})" for each in moves[:MOST_NAMED]]
    more = f" and {len(moves) - MOST_NAMED:,} more" if len(moves) > MOST_NAMED else ""
    return f"Features that moved most, by PSI: {', '.join(named)}{more}."
