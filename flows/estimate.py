"""Estimate performance from scores alone. It needs only stored counts, so a label that comes late pulls no row."""

import polars as pl
from polars import col

from scorewatch.configs.schema import Monitor
from scorewatch.flows.compute import Computed
from scorewatch.flows.ledger import COUNTS
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.kernels import estimates
from scorewatch.metrics.samples import among
from scorewatch.metrics.windows import PERIOD, WHOLE_POPULATION, WINDOW, last_day
from scorewatch.warehouse.history import History
from scorewatch.warehouse.tables import TABLES, conform

WINDOWS_AT_ONCE = 20_000


def estimate(history: History, name: str, monitor: Monitor, computed: Computed) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The periods whose estimates give way, and their new rows: those just computed, or all if the reference moved."""
    periods = computed.periods.select(PERIOD)
    if periods.is_empty() or monitor.task != "binary" or not monitor.outcomes or monitor.predictions.sample_weight:
        return periods, pl.DataFrame()
    spans = computed.ledger.spans_of(monitor).select("model", "start", "end")
    in_reference = (col("grain") == monitor.finest_grain) & (col("date") >= col("start")) & (last_day() <= col("end"))
    recalibrated = periods.join(spans, on="model").filter(in_reference)["model"].unique().implode()
    first, last = spans.select(col("start").min().dt.month_start(), col("end").max()).row(0)

    def stored(table: str, columns: list[str]) -> pl.DataFrame:
        months, needs_all = history.months(table, name), recalibrated.list.len().item()
        files = [file for month, file in months.items() if needs_all or (first and first <= month <= last)]
        kept = history.read_files(table, files, columns).join(periods, on=PERIOD, how="anti")
        fresh = computed.tables[table]
        return pl.concat([kept, fresh.select(columns)] if len(fresh) else [kept])

    counted = stored("metrics", [*WINDOW, *COUNTS, "mature"]).filter(WHOLE_POPULATION)
    curves = stored("curves", list(TABLES["curves"])[1:])

    def with_counts(some: pl.DataFrame) -> pl.DataFrame:
        return some.hstack(some[PERIOD].join(counted, on=PERIOD, how="left", maintain_order="left")[COUNTS])

    if monitor.development_sample:
        reference = computed.ledger.baseline_of(monitor).developed.filter(WHOLE_POPULATION)
    else:
        # Positives often come first, so only settled windows calibrate.
        reference = with_counts(among(curves, counted.join(spans, on="model").filter(in_reference, "mature")[PERIOD]))
    replaced = pl.concat([periods, curves[PERIOD].filter(col("model").is_in(recalibrated))]).unique()
    curves = among(curves, replaced)
    if curves.is_empty() or reference.is_empty():
        return replaced, pl.DataFrame()

    def rows(some: pl.DataFrame) -> pl.DataFrame:
        found = estimates.figures(some, reference, monitor.higher_is_positive)
        return _at_thresholds(some.drop("tp", "fp", "n_flagged").hstack(found), monitor)

    return replaced, pl.concat(rows(with_counts(some)) for some in curves.iter_slices(WINDOWS_AT_ONCE))


def _at_thresholds(found: pl.DataFrame, monitor: Monitor) -> pl.DataFrame:
    """A row for each window and threshold, or for each window if there are none."""
    rows, positives = [], col("estimated_positive_rate") * col("n_predictions")
    tp, fp = col("estimated_tp"), col("estimated_fp")
    for threshold in monitor.fixed_cuts:
        at = pl.when(col("cuts").list.contains(threshold)).then(
            col("cuts").list.eval(pl.element() < threshold).list.sum()
        )
        rows.append(
            found.with_columns(tp.list.get(at), fp.list.get(at), threshold=threshold).with_columns(
                estimated_fn=positives - tp,
                estimated_tn=col("n_predictions") - positives - fp,
                estimated_precision=ratio(tp, tp + fp),
                estimated_recall=ratio(tp, positives),
            )
        )
    every = (conform(each, TABLES["estimates"]) for each in rows or [found.drop("estimated_tp", "estimated_fp")])
    return pl.concat(every).drop_nulls("estimated_positive_rate")
