"""Drift of each feature from the reference: PSI, missing values and new categories.

A numeric feature is binned by the reference's deciles, and a categorical one by its commonest categories, with
one bin for all others. Missing values have a bin of their own, the first.
"""

from collections.abc import Mapping

import polars as pl
from polars import col

from scorewatch.metrics.bins import psi
from scorewatch.metrics.frames import aggregate, by_row, ratio, size
from scorewatch.metrics.lists import Lists, search
from scorewatch.metrics.samples import flattened
from scorewatch.metrics.stretches import Windows
from scorewatch.metrics.weights import row_weight
from scorewatch.metrics.windows import WHOLE_POPULATION, WINDOW

OWN_BINS = 20  # rarer categories would only add noise
MOST_CATEGORIES = 10_000  # with more, a feature is like an id, and none of its values is called new
NEW_ONES_SHOWN = 5


def distribution(samples: pl.DataFrame, features: Mapping[str, str]) -> pl.DataFrame:
    """The bins of each model's features and their counts. `features` gives the name of each detail."""
    whole, found = samples.filter(WHOLE_POPULATION), []
    for detail, feature in features.items() if len(whole) else ():
        names = [name for name in ("state", detail, "weight", "sample_weight") if f"row_{name}" in samples.columns]
        models = aggregate(
            whole, ["model"], **{f"row_{name}": col(f"row_{name}").explode(keep_nulls=False) for name in names}
        )
        values = flattened(models, detail).rename({detail: "value"}).drop_nulls("value")
        if values["value"].dtype.is_numeric():
            ranked = aggregate(values, ["row"], values=col("value").sort())
            deciles = col("values").list.gather(pl.concat_list(size("values") * i // 10 for i in range(1, 10)))
            bins = ranked.select(
                "row", edges=deciles.list.unique().list.sort(), categories=pl.lit(None, pl.List(pl.String))
            )
        else:
            common = values.group_by("row", "value").len().sort("row", "len", "value", descending=[False, True, False])
            bins = aggregate(common, ["row"], categories=col("value").head(MOST_CATEGORIES + 1))
            bins = bins.select("row", edges=pl.lit(None, pl.List(pl.Float64)), categories="categories")
        models = models.hstack(by_row(models, bins))
        counted = _count(models, detail)
        found.append(
            models.hstack(counted).select(
                "model", "edges", "categories", feature=pl.lit(feature), reference_counts="counts", n_reference="n_rows"
            )
        )
    return pl.concat(found) if found else pl.DataFrame()


def drift(samples: pl.DataFrame, references: pl.DataFrame, features: Mapping[str, str]) -> pl.DataFrame:
    """A row for each whole-population window and feature. The one of `rank` 1 has moved most."""
    whole, found = samples.filter(WHOLE_POPULATION), []
    for detail, feature in features.items():
        own = references.filter(feature=feature).drop("feature")
        windows = whole.drop("edges", "reference_counts", strict=False).hstack(
            whole.select("model").join(own, on="model", how="left", maintain_order="left").drop("model")
        )
        counted = windows.select(*WINDOW, "edges", "categories", "reference_counts", "n_reference").hstack(
            _count(windows, detail)
        )
        stored_as = "numeric" if whole[f"row_{detail}"].dtype == pl.List(pl.Float64) else "categorical"
        found.append(
            counted.select(
                *WINDOW,
                "n_rows",
                "n_reference",
                "new_share",
                "new_categories",
                feature=pl.lit(feature),
                kind=pl.when(_NUMERIC)
                .then(pl.lit("numeric"))
                .when(_CATEGORICAL)
                .then(pl.lit("categorical"))
                .otherwise(pl.lit(stored_as)),
                n_bins=size("counts"),
                feature_psi=psi(counted.select("reference_counts", n_predictions="counts")),
                missing_share=_missing_share("counts"),
                reference_missing_share=_missing_share("reference_counts"),
            )
        )
    rows = pl.concat(found).sort("feature_psi", "feature", descending=[True, False], nulls_last=True)
    return rows.with_columns(
        rank=pl.when(col("feature_psi").is_not_null()).then(pl.int_range(1, pl.len() + 1).over(WINDOW))
    )


_NUMERIC, _CATEGORICAL = col("edges").is_not_null(), col("categories").is_not_null()


def _missing_share(counts: str) -> pl.Expr:
    return ratio(col(counts).list.first(), col(counts).list.sum())


def _count(windows: pl.DataFrame, detail: str) -> pl.DataFrame:
    """For each window with `edges` or `categories`: `counts` by bin, `n_rows`, and its new categories."""
    lists = windows.select("edges", "categories", "model", values=f"row_{detail}").with_row_index("row")
    rows = flattened(windows, detail).rename({detail: "value"})
    rows = rows.select("row", "value", n=row_weight(rows), weight=row_weight(rows, sampling=True).cast(pl.Float64))
    cells = pl.concat([_numeric_cells(lists, rows), _other_cells(lists, rows)], how="diagonal_relaxed")
    # Sample weights are scaled to the number of rows, so that an empty bin's half row keeps its meaning.
    cells = cells.sort("row", "bin", "value").with_columns(
        weight=(col("weight") * (col("n").sum() / col("weight").sum()).over("row")).fill_nan(0)
    )
    n_bins = pl.coalesce(size("edges"), size("categories").clip(0, OWN_BINS), 0) + 2
    grid = lists.select("row", bin=pl.int_ranges(n_bins)).explode("bin")
    totals = aggregate(cells, ["row", "bin"], weight=col("weight").sum(), n=col("n").sum())
    binned = grid.join(totals, on=["row", "bin"], how="left", maintain_order="left").fill_null(0)
    new = aggregate(
        cells.filter("is_new").sort("row", "n", "value", descending=[False, True, False]),
        ["row"],
        new=col("weight").sum(),
        new_categories=col("value").head(NEW_ONES_SHOWN).str.join(", "),
    )
    found = aggregate(binned, ["row"], counts=col("weight"), n_rows=col("n").sum()).hstack(by_row(windows, new))
    knows_all = lists.select(size("categories") <= MOST_CATEGORIES).to_series()
    return found.select(
        "counts",
        "n_rows",
        "new_categories",
        new_share=pl.when(knows_all).then(ratio(col("new").fill_null(0), col("n_rows"))),
    )


def _numeric_cells(lists: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Text where the reference had numbers counts as missing, which shows as drift."""
    numeric = lists.filter(_NUMERIC)
    own = rows if len(numeric) == len(lists) else rows.filter(col("row").is_in(numeric["row"].implode()))
    values = own["value"].cast(pl.Float64, strict=False).fill_nan(None)
    windows = Windows.of_sizes(numeric["values"].list.len().fill_null(0).cast(pl.Int64).to_numpy())
    [bins] = search(numeric[["edges"]], Lists(values.fill_null(0).to_numpy(), windows), "excluded")
    return _summed(own.with_columns(bin=pl.Series((bins + 1) * values.is_not_null().to_numpy())), "bin")


def _other_cells(lists: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    others = lists.filter(~_NUMERIC)
    own = rows if len(others) == len(lists) else rows.filter(col("row").is_in(others["row"].implode()))
    text = col("value").cast(pl.String)
    text = text.str.strip_suffix(".0") if rows["value"].dtype.is_numeric() else text
    known = others.unique("model").select("model", value="categories", place=pl.int_ranges(size("categories")))
    cells = (
        _summed(own, "value").with_columns(text).join(others.select("row", "model", known=size("categories")), on="row")
    )
    cells = cells.join(known.explode("value", "place", keep_nulls=False), on=["model", "value"], how="left")
    rest = col("known").fill_null(0).clip(0, OWN_BINS)
    return cells.select(
        "row",
        "value",
        "n",
        "weight",
        bin=pl.when(col("value").is_null()).then(0).otherwise(pl.min_horizontal("place", rest) + 1),
        is_new=col("value").is_not_null() & col("place").is_null() & (col("known") <= MOST_CATEGORIES),
    )


def _summed(rows: pl.DataFrame, by: str) -> pl.DataFrame:
    return rows.group_by("row", by).agg(col("n", "weight").sum())
