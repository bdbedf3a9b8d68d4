"""The figures that the page's scripts draw: a row per series, with a list per column."""

import json
import zlib
from base64 import b64encode

import polars as pl
from polars import col

from scorewatch.flows.report.tables import CUT, PAIRS, SERIES, WINDOW, Subject, Tables, measured
from scorewatch.metrics.glossary import GROUPS, KEY_FIGURES, RANKINGS, Metric
from scorewatch.metrics.samples import aggregate


def offered(tables: Tables) -> dict[str, list[Metric]]:
    """The metrics that the page can show, by group."""
    present = measured(tables.metrics)
    groups = {
        group: [metric for metric in metrics if metric in present or (metric.at_cut and len(tables.confusion))]
        for group, metrics in GROUPS.items()
    }
    return {group: metrics for group, metrics in groups.items() if metrics}


def pack(tables: Tables, subjects: dict[str, Subject], context: dict[str, pl.DataFrame]) -> str:
    """Compressed JSON. Windows share a row only if they share their cuts or edges, so a row's counts add up."""
    declared = (name for metric in measured(tables.metrics) for name in (metric.name, metric.weight, metric.se) if name)
    columns = dict.fromkeys(["date", "ended", "mature", "settled", "frozen", "note", *PAIRS, *declared])
    # Seven digits are more than the page shows. Counts, cuts and edges stay exact.
    metrics = tables.metrics.select(*SERIES, *columns).cast({pl.Float64: pl.Float32})
    # JSON has no infinity, so edges go as text.
    bins = tables.score_bins.cast({"mean_labelled_score": pl.Float32})
    bins = _lists(_lists(bins, WINDOW), [*SERIES, "upper", "reference_share"]).cast({"upper": pl.List(pl.String)})
    frames = context | {
        "series": _lists(metrics, SERIES),
        "matrices": _lists(tables.confusion, [*SERIES, *CUT]),
        "bins": bins,
        "curves": _lists(tables.curves, [*SERIES, "cuts"]),
    }
    parts = {name: frame.write_json() for name, frame in frames.items()} | {
        "monitors": json.dumps([{"name": name, **about._asdict()} for name, about in subjects.items()]),
        "metrics": json.dumps(
            [{"group": group, **metric._asdict()} for group, metrics in GROUPS.items() for metric in metrics]
        ),
        "key_figures": json.dumps(KEY_FIGURES),
        "rankings": json.dumps(RANKINGS),
    }
    return compressed(("{" + ",".join(f'"{name}":{text}' for name, text in parts.items()) + "}").encode(), level=1)


def compressed(content: bytes, level: int) -> str:
    """Base64 can sit inside a script element whatever the content."""
    return b64encode(zlib.compress(content, level)).decode()


def _lists(rows: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    return aggregate(rows, by, **{name: col(name) for name in rows.columns if name not in by})
