"""What the rules are still waiting for."""

import polars as pl
from polars import col

from scorewatch.configs.alerts import predicts_a_class
from scorewatch.metrics.frames import ratio
from scorewatch.metrics.rules.drift import stand_in_end
from scorewatch.metrics.rules.record import Record
from scorewatch.metrics.rules.signals import ROWS_PER_BIN
from scorewatch.metrics.windows import WHOLE_POPULATION


def waiting(record: Record) -> pl.DataFrame:
    """Each `model`, and in `not_judged` what is not yet judged and why, or NULL."""
    grain, date, covered = record.monitor.finest_grain, col("date"), col("covered")
    index, has_scores = record.monitor.rank_index, not predicts_a_class(record.monitor)
    whole = record.finest.filter(WHOLE_POPULATION)
    ranked = date.filter(covered & col(index).is_not_null() & (date >= col("start")))
    recent = date > date.filter(covered).max().fill_null(date.min() - pl.duration(days=1))
    seen = whole.group_by("model").agg(
        last=date.max(),
        first_ranked=ranked.min(),
        last_ranked=ranked.max(),
        immature=(~col("mature")).sum(),
        short=(recent & col("mature")).sum(),
        coverage=ratio(*(col(name).filter(recent & col("mature")).sum() for name in ("n_labelled", "n_predictions"))),
        any_covered=covered.any(),
        most_rows=col("n_predictions").max(),
        any_psi=col("psi").is_not_null().any(),
    )
    models = (
        record.spans.select("model")
        .join(record.reference_dates, on="model", how="left")
        .join(seen, on="model", how="left")
    )
    fewest = record.references.filter(WHOLE_POPULATION).select(
        "model", fewest_rows=ROWS_PER_BIN * col("reference_counts").list.len()
    )
    models = models.join(fewest, on="model", how="left")

    def windows(count: str) -> pl.Expr:
        return pl.format(f"{{}} {grain}{{}}", count, pl.when(col(count) == 1).then(pl.lit("")).otherwise(pl.lit("s")))

    past_reference = col("last") > col("end")
    stands_in = (col("first_ranked") > col("end")) & (col("last_ranked") <= stand_in_end(col("first_ranked"), grain))
    developed = col("model").is_in(record.developed.drop_nulls("reference_auc")["model"].implode())
    reasons = [
        (col("last").is_null(), pl.lit(f"all rules: no {grain} has ended")),
        (~past_reference, pl.format("drift rules: the reference runs until {}", "end")),
        (past_reference & ~col("any_psi") & has_scores, pl.lit("PSI: the reference has no predictions")),
        (col("most_rows") < col("fewest_rows"), pl.format("PSI: no window has {} predictions", "fewest_rows")),
    ]
    if record.monitor.outcomes is None:
        reasons.append((pl.lit(True), pl.lit("label rules: the monitor has no outcomes")))
    else:
        percent = (100 * col("coverage")).round().cast(pl.Int64).fill_null(0)
        reasons += [
            (col("immature") > 0, pl.format("label rules: {} not yet mature", windows("immature"))),
            (col("short") > 0, pl.format("label rules: {} short of labels ({}% labelled)", windows("short"), percent)),
            (
                col("any_covered") & col("first_ranked").is_null() & past_reference & has_scores,
                pl.lit(f"ranking: no {index} yet"),
            ),
            (
                stands_in & ~developed,
                pl.format(f"ranking: the reference has no {index}, so windows from {{}} stand in", "first_ranked"),
            ),
        ]
    named = [pl.when(holds).then(text) for holds, text in reasons]
    return models.select("model", not_judged=pl.concat_str(named, separator="; ", ignore_nulls=True).replace("", None))
