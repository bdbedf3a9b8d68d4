"""How well scores rank positives above negatives, by sorted rank counting.

Each distinct positive score is searched for in the sorted negatives. That gives the negatives
below it and tied with it, from which every figure here follows in O(n log n), with exact counts.
"""

import polars as pl
from polars import col

from scorewatch.metrics.samples import aggregate, below, by_row, per_window, ratio, size
from scorewatch.metrics.weights import is_weighted, running_total

Z_95 = 1.959963984540054
_POSITIVES, _TIED_NEGATIVES, _FIRST = col("p_hi") - col("p_lo"), col("n_hi") - col("n_lo"), col("first")


def rank_sums(samples: pl.DataFrame) -> pl.DataFrame:
    """Pair counts, and the sums behind `rank_figures`, for each row of oriented samples."""
    positions = _positions(samples)
    steps = _weighed(positions, samples)
    pairs = aggregate(
        steps.select("row", concordant=_POSITIVES * col("n_lo"), tied=_POSITIVES * _TIED_NEGATIVES),
        ["row"],
        concordant=col("concordant").sum(),
        tied=col("tied").sum(),
    )
    n1, n0 = col("n1"), col("n0")
    won = pairs.select(won=col("concordant") + col("tied") / 2)[steps["row"].rle_id()]
    # The variances are those of each row's placement: the share of the other class that it outranks.
    # DeLong counts a row by its frequency, and the infinitesimal jackknife by its squared sample weight.
    jackknife = samples.schema.get("positive_weight") == pl.List(pl.Float64)
    repeats = (_weighed(positions, samples, power=2) if jackknife else steps).select(
        positives=_POSITIVES,
        tied=_TIED_NEGATIVES,
        between=col("n_lo") - pl.when(_FIRST).then(0).otherwise(col("n_hi").shift()),
        above=pl.when(_FIRST.shift(-1, fill_value=True)).then(n0 - col("n_hi")).otherwise(0),
    )
    not_lower = n1 - col("p_lo")
    placed = steps.hstack(won).hstack(repeats).lazy().with_columns(auc=col("won") / (n1 * n0), beaten_by=not_lower / n1)
    # Streaming keeps these many small steps in the processor's cache.
    terms = placed.select(
        "row",
        positive_spread=col("positives") * ((col("n_lo") + col("n_hi")) / (2 * n0) - col("auc")) ** 2,
        negative_spread=col("between") * (col("beaten_by") - col("auc")) ** 2
        + col("tied") * (col("beaten_by") - _POSITIVES / (2 * n1) - col("auc")) ** 2
        + col("above") * col("auc") ** 2,
        precision_sum=(_POSITIVES * not_lower / (not_lower + n0 - col("n_lo"))).fill_nan(0),
        widest_gap=pl.max_horizontal(col("n_lo") * n1 - col("p_lo") * n0, col("p_hi") * n0 - col("n_hi") * n1),
    )
    sums = {name: col(name).sum() for name in ("positive_spread", "negative_spread", "precision_sum")}
    found = aggregate(
        terms.collect().rechunk().set_sorted("row"), ["row"], **sums, widest_gap=col("widest_gap").max()
    ).hstack(pairs.drop("row"))
    return by_row(samples, found).fill_null(0).with_columns(lost_freedom=0 if jackknife else 1)


def _positions(samples: pl.DataFrame) -> pl.DataFrame:
    """A row per window and distinct positive score: the rows of each class below it (lo) and not above it (hi)."""
    windows = samples.select("positive", n1=size("positive"), n0=size("negative")).with_row_index("row")
    windows = windows.with_columns(start=col("n1").cum_sum() - col("n1"))
    ends_run = col("positive").ne_missing(col("positive").shift(-1)) | col("row").ne_missing(col("row").shift(-1))
    runs = windows.select("row", "positive").explode("positive").with_row_index("at").filter(ends_run)
    distinct = aggregate(runs.set_sorted("row"), ["row"], values=col("positive"))
    negatives = samples["negative"] if len(distinct) == len(samples) else samples["negative"].gather(distinct["row"])
    searched = per_window(
        distinct.select("values", negatives),
        n_lo=below("negative", "values", "excluded"),
        n_hi=below("negative", "values", "included"),
    )
    end, start = col("at").cast(pl.Int64) + 1, col("start")
    return (
        runs.hstack(windows.select("n1", "n0", "start")[runs["row"]])
        .hstack(searched.select(pl.all().explode()))
        .select("row", "n1", "n0", "n_lo", "n_hi", p_hi=end - start, p_lo=end.shift(fill_value=0) - start)
        .with_columns(col("row").set_sorted(), first=col("p_lo") == 0)
    )


def _weighed(positions: pl.DataFrame, samples: pl.DataFrame, power: int = 1) -> pl.DataFrame:
    """Positions as the weight of the rows before them."""
    if not is_weighted(samples):
        return positions
    for name, columns in (("positive", ("n1", "p_lo", "p_hi")), ("negative", ("n0", "n_lo", "n_hi"))):
        totals = samples.select(running_total(name, power)).to_series()
        lengths = totals.list.len().cast(pl.Int64)
        starts, flat = (lengths.cum_sum() - lengths).gather(positions["row"]), totals.explode()
        positions = positions.with_columns(flat.gather(starts + positions[column]).alias(column) for column in columns)
    return positions


def rank_figures(sums: pl.DataFrame) -> pl.DataFrame:
    """Add the ratios. `auc_se` is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    n1, n0, n, lost = col("n_positive"), col("n_negative"), col("n_labelled"), col("lost_freedom")
    pairs, concordant, discordant, tied = col("pairs"), col("concordant"), col("discordant"), col("tied")
    variance = col("positive_spread") / (n1 * (n1 - lost)) + col("negative_spread") / (n0 * (n0 - lost))
    return sums.with_columns(pairs=n1 * n0, discordant=(n1 * n0 - concordant - tied).clip(0)).with_columns(
        concordance=ratio(concordant, pairs),
        discordance=ratio(discordant, pairs),
        tied_share=ratio(tied, pairs),
        auc=ratio(concordant + tied / 2, pairs).clip(0, 1),
        auc_se=pl.when((n1 > lost) & (n0 > lost)).then(variance.sqrt()),
        somers_d=ratio(concordant - discordant, pairs),
        gamma=ratio(concordant - discordant, concordant + discordant),
        tau_a=ratio(concordant - discordant, n * (n - 1) / 2),
        ks=ratio(col("widest_gap"), pairs),
        average_precision=ratio(col("precision_sum"), n1),
    )


def rank_limits(index: str) -> dict[str, pl.Expr]:
    """95% limits of `auc` or `c_index`, and of Somers' D, which is twice that less one."""
    low, high = ((col(index) + sign * Z_95 * col(f"{index}_se")).clip(0, 1) for sign in (-1, 1))
    defined = col("somers_d").is_not_null()
    of_somers_d = {
        f"somers_d_{end}": pl.when(defined).then(2 * limit - 1) for end, limit in (("low", low), ("high", high))
    }
    return {f"{index}_low": low, f"{index}_high": high, **of_somers_d}


def rank_notes() -> dict[str, pl.Expr]:
    labelled, paired = col("n_labelled") > 0, col("pairs") > 0
    return {
        "no positives": labelled & (col("n_positive") == 0),
        "no negatives": labelled & (col("n_negative") == 0),
        "one positive, so no standard error": paired & (col("n_positive") == 1),
        "one negative, so no standard error": paired & (col("n_negative") == 1),
        "every pair is tied, so no gamma": paired & (col("tied") == col("pairs")),
    }
