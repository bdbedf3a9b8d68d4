"""Challengers against the champion, and windows against a development sample."""

import polars as pl
from polars import col

from scorewatch.configs.schema import Scoring
from scorewatch.metrics.frames import by_row, ratio
from scorewatch.metrics.kernels import paired
from scorewatch.metrics.reference import SERIES
from scorewatch.metrics.samples import WEIGHTS, State, flattened
from scorewatch.metrics.windows import WINDOW


def against_champion(
    challengers: pl.DataFrame, champions: pl.DataFrame, ids: list[str], scoring: Scoring
) -> pl.DataFrame:
    """The paired test for each window of `challengers`, given the champion's samples of the same windows."""
    found = paired.figures(_shared(challengers, champions, ids, scoring))
    compared = challengers.select(WINDOW).hstack(by_row(challengers, found.rename({"auc": "challenger_auc"})))
    return compared.with_columns(col("n_shared").fill_null(0))


def _shared(challengers: pl.DataFrame, champions: pl.DataFrame, ids: list[str], scoring: Scoring) -> pl.DataFrame:
    """Where both scored an id several times in a window, the first pairs with the first, and so on."""
    period = [key for key in WINDOW if key != "model"]
    numbers = champions.select(period).with_row_index("twin")
    twins = challengers.select(period).join(numbers, on=period, how="left", maintain_order="left")["twin"]

    def labelled(samples: pl.DataFrame) -> pl.DataFrame:
        rows = flattened(samples, "score", "utc", *ids).filter(col("state") != State.UNLABELLED).drop_nulls(ids)
        if rows.select(pl.struct("row", *ids).hash().n_unique()).item() == len(rows):
            return rows.with_columns(turn=pl.lit(0, pl.Int64))
        return rows.sort("utc", "score", "state").with_columns(turn=pl.int_range(pl.len()).over("row", *ids))

    ours, theirs = labelled(challengers), labelled(champions)
    shared = ours.with_columns(twin=twins.gather(ours["row"])).join(
        theirs.select(*ids, "turn", "state", twin="row", champion_score="score"), on=["twin", *ids, "turn", "state"]
    )
    weights = [name for name in WEIGHTS if name in shared.columns]
    scores = col("score", "champion_score") * scoring.sign
    return shared.select("row", scores, *weights, positive=col("state") == State.POSITIVE).sort("row")


def against_development(metrics: pl.DataFrame, developed: pl.DataFrame, index: str) -> pl.DataFrame:
    """Add the change in `index` since the development sample, and its two-sided test for independent samples."""
    from scipy.special import ndtr

    known = developed.select(*SERIES, "reference_auc", "reference_auc_se")
    change, error = col(index) - col("reference_auc"), (col(f"{index}_se") ** 2 + col("reference_auc_se") ** 2).sqrt()
    rows = metrics.join(known, on=SERIES, how="left", maintain_order="left")
    rows = rows.with_columns(auc_change=change, auc_change_z=ratio(change, error))
    return rows.with_columns(auc_change_p=pl.Series(2 * ndtr(-rows["auc_change_z"].abs().to_numpy())).fill_nan(None))
