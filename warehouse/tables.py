"""The tables of history. Changing a schema here changes the format, and needs a migration."""

import polars as pl

FORMAT_VERSION = 1
Moment = pl.Datetime("us", "UTC")
Columns = tuple[pl.DataType | type[pl.DataType], str]


def schema(*groups: Columns) -> pl.Schema:
    """A schema from types, each with the names of its columns."""
    return pl.Schema({name: dtype for dtype, names in groups for name in names.split()})


_SERIES = (pl.String, "monitor model grain")
_SEGMENT = (pl.String, "segment segment_value")
_WINDOW: list[Columns] = [_SERIES, (pl.Date, "date"), _SEGMENT]
_PROPORTIONS = "accuracy precision recall specificity npv flagged_share"
_HEADLINE: list[Columns] = [
    (pl.Int64, "n_predictions n_labelled n_positive n_excluded n_duplicate"),
    (pl.Float64, "auc somers_d ks brier mean_score positive_rate psi"),
]
HEADLINE = schema(*_HEADLINE)

TABLES = {
    "metrics": schema(
        *_WINDOW,
        (pl.Int64, "n_predictions n_labelled n_positive n_negative n_excluded n_duplicate"),
        (pl.Boolean, "mature"),
        (pl.Int64, "pairs concordant discordant tied"),
        (pl.Float64, "concordance discordance tied_share auc auc_se auc_low auc_high somers_d gamma tau_a"),
        (pl.Float64, "ks average_precision brier log_loss mean_score mean_labelled_score positive_rate psi"),
        (pl.Float64, "c_index c_index_se"),
        (pl.String, "note"),
        (Moment, "computed_at"),
    ),
    "confusion": schema(
        *_WINDOW,
        (pl.Float64, "threshold top cut_score"),
        (pl.Int64, "tp fp fn tn n_flagged"),
        (pl.Float64, "accuracy precision recall specificity npv f1 mcc balanced_accuracy lift flagged_share"),
        *((pl.Float64, f"{name}_low {name}_high") for name in _PROPORTIONS.split()),
        (pl.String, "cut_note"),
    ),
    "score_bins": schema(
        *_WINDOW,
        (pl.Int64, "bin"),
        (pl.Float64, "lower upper"),
        (pl.Int64, "n_predictions n_labelled n_positive"),
        (pl.Float64, "mean_score mean_labelled_score reference_share"),
    ),
    "curves": schema(*_WINDOW, (pl.List(pl.Float64), "cuts"), (pl.List(pl.Int64), "tp fp")),
    "alerts": schema(
        _SERIES,
        _SEGMENT,
        (pl.String, "metric rule severity"),
        (pl.Date, "opened closed"),
        (Moment, "detected_at"),
        (pl.Float64, "value expected"),
        (pl.String, "message"),
    ),
    "revisions": schema(*_WINDOW, *_HEADLINE, (Moment, "computed_at revised_at"), (pl.String, "reason")),
    "runs": schema(
        (pl.String, "monitor"),
        (Moment, "started_at"),
        (pl.String, "command"),
        (pl.Date, "as_of start_date end_date"),
        (pl.Int64, "rows windows"),
        (pl.Float64, "seconds"),
        (pl.String, "result message version"),
    ),
}


def conform(frame: pl.DataFrame, wanted: pl.Schema) -> pl.DataFrame:
    """The schema's columns in its order and types. Those that the frame lacks are NULL."""
    if frame.is_empty():
        return wanted.to_frame()
    present = {column.name: column for column in frame}
    nothing = pl.repeat(None, len(frame), eager=True)
    return pl.DataFrame({name: present.get(name, nothing).cast(dtype) for name, dtype in wanted.items()})
