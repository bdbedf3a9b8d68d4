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
    (pl.Float64, "auc c_index somers_d ks brier log_loss mae mean_score positive_rate psi"),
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
        (pl.Float64, "somers_d_low somers_d_high c_index c_index_se c_index_low c_index_high tau_b mae rmse bias r2"),
        (pl.Float64, "reference_auc auc_change auc_change_z auc_change_p"),
        (pl.String, "note"),
        (Moment, "computed_at"),
    ),
    "confusion": schema(
        *_WINDOW,
        (pl.Float64, "threshold top cut_score"),
        (pl.Int64, "tp fp fn tn n_flagged"),
        (pl.Float64, "accuracy precision recall specificity npv f1 mcc balanced_accuracy lift flagged_share"),
        *((pl.Float64, f"{name}_low {name}_high") for name in _PROPORTIONS.split()),
        (pl.Float64, "kappa macro_precision macro_recall macro_f1 weighted_precision weighted_recall weighted_f1"),
        (pl.String, "cut_note"),
    ),
    "score_bins": schema(
        *_WINDOW,
        (pl.Int64, "bin"),
        (pl.Float64, "lower upper"),
        (pl.Int64, "n_predictions n_labelled n_positive"),
        (pl.Float64, "mean_score mean_labelled_score reference_share"),
        (pl.Float64, "positive_rate positive_rate_low positive_rate_high jeffreys_p"),
    ),
    "curves": schema(*_WINDOW, (pl.List(pl.Float64), "cuts"), (pl.List(pl.Int64), "tp fp n_flagged")),
    "classes": schema(
        *_WINDOW, (pl.String, "class"), (pl.Int64, "tp fp fn tn"), (pl.Float64, "precision recall f1 auc")
    ),
    "class_matrix": schema(*_WINDOW, (pl.String, "actual predicted"), (pl.Int64, "n")),
    "comparisons": schema(
        *_WINDOW,
        (pl.String, "champion"),
        (pl.Int64, "n_shared"),
        (pl.Float64, "challenger_auc champion_auc auc_difference se z p_value"),
    ),
    "features": schema(
        *_WINDOW,
        (pl.String, "feature kind"),
        (pl.Int64, "rank n_rows n_bins n_reference"),
        (pl.Float64, "feature_psi missing_share reference_missing_share new_share"),
        (pl.String, "new_categories"),
    ),
    "estimates": schema(
        *_WINDOW,
        (pl.Float64, "estimated_auc estimated_positive_rate threshold"),
        (pl.Float64, "estimated_tp estimated_fp estimated_fn estimated_tn estimated_precision estimated_recall"),
    ),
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
    if frame.schema == wanted:
        return frame
    present = {column.name: column for column in frame}
    columns = (
        present[name] if name in present else pl.Series(name, [None], dtype).new_from_index(0, len(frame))
        for name, dtype in wanted.items()
    )
    return pl.DataFrame([each if each.dtype == wanted[each.name] else each.cast(wanted[each.name]) for each in columns])
