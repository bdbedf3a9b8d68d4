"""The figures that the page's scripts draw: a row per series, with a list per column."""

import json
import zlib
from base64 import b64encode
from typing import Any

import polars as pl
from polars import col

from scorewatch.flows.report.tables import CUT, MODEL, SERIES, WINDOW, Subject, Tables
from scorewatch.metrics.frames import aggregate
from scorewatch.metrics.glossary import Metric

MANY_WINDOWS = 10_000  # from here on, a smaller file is worth slower packing
_EXACT = [*CUT, "upper", "reference_share"]
_ALWAYS = {*WINDOW, *_EXACT, "note", "n_predictions", "n_labelled", "n_positive", "mean_labelled_score"}


def pack(tables: Tables, subjects: dict[str, Subject], context: dict[str, pl.DataFrame]) -> list[str]:
    """Compressed JSON: what all views share, and then each model's details, which are unpacked when it is opened.

    Windows share a row only if they share their cuts or edges, so a row's counts add up.
    """
    tables = Tables(*map(_light, tables))
    bins = _lists(_lists(tables.score_bins, WINDOW), [*SERIES, "upper", "reference_share"])
    details = {
        "bins": bins.cast({"upper": pl.List(pl.String)}),  # JSON has no infinity
        "curves": _lists(tables.curves, [*SERIES, "cuts"]),
        "class_matrix": _lists(tables.class_matrix, [*SERIES, "actual", "predicted"]),
        "features": _lists(tables.features, [*SERIES, "feature"]),
    }
    series = _lists(tables.metrics, SERIES)
    models = series.select(MODEL).unique(maintain_order=True)
    shared = context | {
        "models": models.with_row_index("pack", offset=1),
        "series": series,
        "matrices": _lists(tables.confusion, [*SERIES, *CUT]),
        "classes": _lists(tables.classes, [*SERIES, "class"]),
    }
    monitors = json.dumps([_monitor(name, about) for name, about in subjects.items()])
    by_model = {name: rows.partition_by(MODEL, as_dict=True) for name, rows in details.items()}

    def packed(members: dict[str, str]) -> str:
        text = "{" + ",".join(f'"{name}":{value}' for name, value in members.items()) + "}"
        return compressed(text.encode(), level=1 if len(tables.metrics) < MANY_WINDOWS else 5)

    return [
        packed({name: rows.write_json() for name, rows in shared.items()} | {"monitors": monitors}),
        *(
            packed({name: parts[model].write_json() for name, parts in by_model.items() if model in parts})
            for model in models.rows()
        ),
    ]


def compressed(content: bytes, level: int) -> str:
    """Base64 can sit inside a script element whatever the content."""
    return b64encode(zlib.compress(content, level)).decode()


def _light(rows: pl.DataFrame) -> pl.DataFrame:
    """Without empty columns, and to seven digits, which is more than the page shows. Cuts and edges stay exact."""
    if rows.is_empty():
        return rows
    rows = rows.drop(each.name for each in rows if each.null_count() == len(rows) and each.name not in _ALWAYS)
    return rows.with_columns(pl.selectors.float().exclude(_EXACT).cast(pl.Float32))


def _lists(rows: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    return aggregate(rows, by, **{name: col(name) for name in rows.columns if name not in by})


def _monitor(name: str, about: Subject) -> dict[str, Any]:
    metrics = [_metric(metric) for metric in about.glossary.metrics.values()]
    return {"name": name, **about._asdict(), **about.glossary._asdict(), "metrics": metrics}


def _metric(metric: Metric) -> dict[str, Any]:
    derived = {name: getattr(metric, name) for name in ("better", "needs_labels", "estimated")}
    return metric._asdict() | derived | ({"floor": metric.figure.lowest} if metric.se else {})
