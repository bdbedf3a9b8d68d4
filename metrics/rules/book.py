"""All of the rules, and the columns that they read."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl
from polars import col

from scorewatch.configs.alerts import RuleName
from scorewatch.configs.schema import Monitor
from scorewatch.metrics.rules import quality, supply
from scorewatch.metrics.rules.findings import Finding
from scorewatch.metrics.rules.incidents import by_cause, without_the_departed
from scorewatch.metrics.rules.limits import judged_range, limits
from scorewatch.metrics.rules.record import CUT, Record
from scorewatch.metrics.windows import WINDOW, last_day, later

Rule = Callable[[Record], Iterable[Finding]]
RULES: list[tuple[Rule, set[RuleName]]] = [
    (quality.ranking, {"ranking", "too_good"}),
    (quality.calibration, {"calibration"}),
    (quality.cuts, {"cuts"}),
    (quality.psi, {"score_shift"}),
    (quality.flagged_share, {"score_shift"}),
    (supply.volume, {"volume"}),
    (supply.source_loss, {"source_loss"}),
]
COLUMNS = {
    "metrics": "mature n_predictions n_labelled n_positive n_negative auc auc_se positive_rate mean_labelled_score psi",
    "confusion": f"{' '.join(CUT)} tp fp fn n_flagged precision recall flagged_share",
}


def columns(monitor: Monitor, table: str) -> list[str]:
    """What to read of `metrics` or `confusion`."""
    wanted = [*WINDOW, *COLUMNS[table].split()]
    for limit in monitor.limits:
        if limit.figure.table == table:
            wanted += [limit.metric, *(name for end in judged_range(limit) for name in end.meta.root_names())]
    return list(dict.fromkeys(wanted))


def incidents(record: Record) -> list[Finding]:
    off = set(record.monitor.rules_off)
    findings = [] if "outcomes" in off else list(supply.outcomes(record))
    if record.monitor.events_only and findings:
        record = _without_stalled_labels(record, findings)
    findings += [finding for rule, names in RULES if names - off for finding in rule(record)]
    return by_cause(without_the_departed(record, [*findings, *limits(record)]))


def _without_stalled_labels(record: Record, stalls: list[Finding]) -> Record:
    """While an events table is stalled, its missing events pass for negatives."""
    horizon = [record.monitor.horizon] if record.monitor.horizon else []
    stalled = pl.any_horizontal(
        (col("model") == stall.move.series.model)
        & (
            (last_day() >= stall.since) & (col("date") < stall.closed)
            if stall.closed
            else later(last_day(), horizon) >= stall.since
        )
        for stall in stalls
    )
    return replace(record, stalled=stalled)
