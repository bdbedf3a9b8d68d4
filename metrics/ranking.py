"""How well scores rank positives above negatives, by sorted rank counting.

Each distinct positive score is searched for in the sorted negatives. That gives the negatives
below it and tied with it, from which every figure here follows in O(n log n), with exact counts.
"""

import polars as pl
from polars import col

from scorewatch.metrics.samples import aggregate, below, per_window, ratio, size

Z_95 = 1.959963984540054


def rank_sums(samples: pl.DataFrame) -> pl.DataFrame:
    """Pair counts, and the sums behind `rank_figures`, for each row of oriented samples."""
    n1, n0, tied_negatives = col("n1"), col("n0"), col("n_hi") - col("n_lo")
    tied_positives = col("p_hi") - col("p_lo")
    steps = _steps(samples)
    pairs = aggregate(
        steps.with_columns(concordant=tied_positives * col("n_lo"), tied=tied_positives * tied_negatives),
        ["row"],
        concordant=col("concordant").sum(),
        tied=col("tied").sum(),
        n_steps=pl.len(),
    )
    # DeLong's variances are those of each row's placement: the share of the other class that it outranks.
    won = pairs.select((col("concordant") + col("tied") / 2).repeat_by("n_steps").explode().alias("won"))
    auc = col("won") / (n1 * n0)
    previous_n_hi = pl.when(col("p_lo") == 0).then(0).otherwise(col("n_hi").shift())
    above_all = pl.when(col("p_hi") == n1).then(n0 - col("n_hi")).otherwise(0)
    terms = steps.hstack(won).select(
        "row",
        positive_spread=tied_positives * ((col("n_lo") + col("n_hi")) / (2 * n0) - auc) ** 2,
        negative_spread=(col("n_lo") - previous_n_hi) * ((n1 - col("p_lo")) / n1 - auc) ** 2
        + tied_negatives * ((n1 - col("p_lo") - tied_positives / 2) / n1 - auc) ** 2
        + above_all * auc**2,
        precision_sum=tied_positives * (n1 - col("p_lo")) / (n1 - col("p_lo") + n0 - col("n_lo")),
        widest_gap=pl.max_horizontal(col("n_lo") * n1 - col("p_lo") * n0, col("p_hi") * n0 - col("n_hi") * n1),
    )
    sums = {name: col(name).sum() for name in ("positive_spread", "negative_spread", "precision_sum")}
    found = aggregate(terms, ["row"], **sums, widest_gap=col("widest_gap").max()).hstack(pairs.drop("row", "n_steps"))
    every = samples.with_row_index("row").select("row")
    return every.join(found, on="row", how="left", maintain_order="left").drop("row").fill_null(0)


def _steps(samples: pl.DataFrame) -> pl.DataFrame:
    """A row per window and distinct positive score: the rows of each class below it (lo) and not above it (hi)."""
    windows = samples.select("positive", "negative", n1=size("positive"), n0=size("negative")).with_row_index("row")
    windows = windows.with_columns(start=col("n1").cum_sum() - col("n1"))
    ends_run = col("positive").ne_missing(col("positive").shift(-1)) | col("row").ne_missing(col("row").shift(-1))
    runs = windows.select("row", "positive").explode("positive").with_row_index("at").filter(ends_run)
    distinct = aggregate(runs, ["row"], values=col("positive"))
    searched = per_window(
        distinct.select("values", negative=windows["negative"].gather(distinct["row"])),
        n_lo=below("negative", "values", "excluded"),
        n_hi=below("negative", "values", "included"),
    )
    end = col("at").cast(pl.Int64) + 1
    return (
        runs.hstack(windows.select("n1", "n0", "start")[runs["row"]])
        .hstack(searched.select(pl.all().explode()))
        .select("row", "n1", "n0", "n_lo", "n_hi", p_hi=end - col("start"), p_lo=end.shift(fill_value=0) - col("start"))
    )


def rank_figures(sums: pl.DataFrame) -> pl.DataFrame:
    """Add the ratios. `auc_se` is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    n1, n0, n = col("n_positive"), col("n_negative"), col("n_labelled")
    pairs, concordant, discordant, tied = col("pairs"), col("concordant"), col("discordant"), col("tied")
    variance = col("positive_spread") / (n1 * (n1 - 1)) + col("negative_spread") / (n0 * (n0 - 1))
    return (
        sums.with_columns(pairs=n1 * n0, discordant=n1 * n0 - concordant - tied)
        .with_columns(
            concordance=ratio(concordant, pairs),
            discordance=ratio(discordant, pairs),
            tied_share=ratio(tied, pairs),
            auc=ratio(concordant + tied / 2, pairs),
            auc_se=pl.when((n1 > 1) & (n0 > 1)).then(variance.sqrt()),
            somers_d=ratio(concordant - discordant, pairs),
            gamma=ratio(concordant - discordant, concordant + discordant),
            tau_a=ratio(concordant - discordant, n * (n - 1) // 2),
            ks=ratio(col("widest_gap"), pairs),
            average_precision=ratio(col("precision_sum"), n1),
        )
        .with_columns(
            auc_low=(col("auc") - Z_95 * col("auc_se")).clip(0, 1),
            auc_high=(col("auc") + Z_95 * col("auc_se")).clip(0, 1),
        )
    )


def rank_notes() -> dict[str, pl.Expr]:
    labelled, paired = col("n_labelled") > 0, col("pairs") > 0
    return {
        "no labels": ~labelled & (col("n_predictions") > 0),
        "no positives": labelled & (col("n_positive") == 0),
        "no negatives": labelled & (col("n_negative") == 0),
        "one positive, so no standard error": paired & (col("n_positive") == 1),
        "one negative, so no standard error": paired & (col("n_negative") == 1),
        "every pair is tied, so no gamma": paired & (col("tied") == col("pairs")),
    }
