"""All of the rules, and the columns that they read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.alerts import RuleName
from scorewatch.configs.figures import Table
from scorewatch.configs.schema import Monitor
from scorewatch.configs.values import Task
from scorewatch.metrics.rules import challengers, outcomes, quality, volume
from scorewatch.metrics.rules.causes import by_cause, without_the_departed
from scorewatch.metrics.rules.features import with_features
from scorewatch.metrics.rules.findings import Finding
from scorewatch.metrics.rules.limits import judged_range, limits
from scorewatch.metrics.rules.record import CUT, Record
from scorewatch.metrics.windows import WINDOW, last_day, later


class Rule(NamedTuple):
    find: Callable[[Record], Iterable[Finding]]
    names: set[RuleName]
    task: Task | None = None
    """The one task that it is for."""
    metrics: str = ""
    """The columns that it reads of that table, beyond the counts."""
    confusion: str = ""


RULES = [
    Rule(quality.ranking, {"ranking", "too_good"}),
    Rule(quality.calibration, {"calibration"}, "binary", metrics="positive_rate mean_labelled_score"),
    Rule(quality.cuts, {"cuts"}, "binary", confusion="tp fp fn precision recall"),
    Rule(quality.accuracy, {"error"}, "multiclass", confusion="accuracy"),
    Rule(quality.regression_error, {"error"}, "regression", metrics="mae rmse bias"),
    Rule(quality.psi, {"score_shift"}),
    Rule(quality.flagged_share, {"score_shift"}, "binary", confusion="n_flagged flagged_share"),
    Rule(challengers.challenger, {"challenger"}, "binary"),
    Rule(volume.volume, {"volume"}),
    Rule(volume.source_loss, {"source_loss"}),
]


def columns(monitor: Monitor) -> dict[Table, list[str]]:
    """What to read of each table."""
    index, rules = monitor.rank_index, _rules_for(monitor)
    wanted: dict[Table, list[str]] = {
        "metrics": [f"mature n_predictions n_labelled n_positive n_negative psi {index} {index}_se"],
        "confusion": [*CUT],
        "comparisons": ["n_shared auc_difference se"],
        "features": ["feature n_bins n_reference feature_psi"],
    }
    wanted["metrics"] += [rule.metrics for rule in rules]
    wanted["confusion"] += [rule.confusion for rule in rules]
    if monitor.predictions.sample_weight:
        wanted["confusion"] += [f"{share} {share}_low {share}_high" for share in ("flagged_share", "accuracy")]
    for limit in monitor.limits:
        wanted[limit.figure.table] += [limit.metric, *(end.meta.output_name() for end in judged_range(limit))]
    return {table: list(dict.fromkeys([*WINDOW, *" ".join(names).split()])) for table, names in wanted.items()}


def _rules_for(monitor: Monitor) -> list[Rule]:
    return [rule for rule in RULES if rule.names - set(monitor.rules_off) and rule.task in (None, monitor.task)]


def incidents(record: Record) -> list[Finding]:
    findings = [] if "outcomes" in record.monitor.rules_off else list(outcomes.outcomes(record))
    if record.monitor.events_only and findings:
        record = _without_stalled_labels(record, findings)
    findings += [finding for rule in _rules_for(record.monitor) for finding in rule.find(record)]
    merged = by_cause(without_the_departed(record, [*findings, *limits(record)]))
    return list(without_the_departed(record, with_features(record, merged)))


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
