"""One-off figures for a frame or a file."""

import datetime as dt
import tempfile
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import polars as pl
from polars import col
from pydantic import ValidationError

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.load import explain
from scorewatch.configs.schema import Scoring
from scorewatch.flows.ledger import SCHEMAS
from scorewatch.flows.one_off import read_samples
from scorewatch.metrics import measure
from scorewatch.metrics.samples import CLASSES
from scorewatch.metrics.sweep import threshold_table
from scorewatch.metrics.windows import WINDOW
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.labels import LabelRules
from scorewatch.warehouse.sources.base import Source
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.files import FileSource
from scorewatch.warehouse.sources.frames import FrameSource
from scorewatch.warehouse.sources.reader import Reader
from scorewatch.warehouse.tables import TABLES, conform


class ArrowStream(Protocol):
    """A Polars, pandas or Arrow frame."""

    def __arrow_c_stream__(self, requested_schema: None = None) -> object: ...


Data = ArrowStream | pl.LazyFrame | str | PathLike[str]


class Evaluation(NamedTuple):
    samples: pl.DataFrame
    scoring: Scoring
    by: list[str]


def evaluate(
    data: Data,
    score: str,
    label: str,
    *,
    positive: str | float | None = None,
    unlabelled: str | Sequence[str] = (),
    threshold: float | Sequence[float] = (),
    top: float | Sequence[float] = (),
    by: str | Sequence[str] = (),
    higher_is_positive: bool = True,
    sweep: bool = False,
    report: str | PathLike[str] | None = None,
) -> pl.DataFrame:
    """One row per group and cut, with the columns of the `metrics` and `confusion` tables.

    Scores that all lie in [0, 1] are probabilities, and are cut at 0.5 unless `threshold` or `top` is given.
    Other scores are ranks. `sweep` adds a range of thresholds, and marks in `best_f1` the best of all there are.
    `report` names an HTML file to write as well.

    >>> rows = pl.DataFrame({"p": [0.9, 0.5, 0.5], "y": [1, 1, 0]})
    >>> evaluate(rows, score="p", label="y").select("concordant", "tied", "auc").row(0)
    (1, 1, 0.75)
    """
    prepared = prepare(data, score, label, positive, unlabelled, threshold, top, by, higher_is_positive)
    if report is not None:
        write_report(prepared, data, report)
    return figures(prepared, sweep=sweep)


def prepare(
    data: Data,
    score: str,
    label: str,
    positive: str | float | None,
    unlabelled: str | Sequence[str],
    threshold: float | Sequence[float],
    top: float | Sequence[float],
    by: str | Sequence[str],
    higher_is_positive: bool,
) -> Evaluation:
    groups = _listed(by)
    columns = Columns("the call", score=score, label=label, segments=tuple(groups))
    hints = "give it as --positive (`positive` in Python)", "Give it as --unlabelled (`unlabelled` in Python)"
    rules = LabelRules(label, None if positive is None else str(positive), list(map(str, _listed(unlabelled))), *hints)
    with tempfile.TemporaryDirectory(prefix="scorewatch-") as scratch, Engine(Path(scratch)) as engine:
        source = _source(data, engine)
        samples = read_samples(Reader(source, columns, engine, stage=not isinstance(source, FrameSource)), rules)
    within = (col(*CLASSES).list.first() >= 0) & (col(*CLASSES).list.last() <= 1)
    is_probability = all(samples.select(within.all()).row(0))
    cuts = [*map(float, _listed(threshold)), *({"top": float(share)} for share in _listed(top))]
    settings = {"score_type": "probability" if is_probability else "rank", "higher_is_positive": higher_is_positive}
    try:
        return Evaluation(samples, Scoring.model_validate(settings | {"thresholds": cuts or None}), groups)
    except ValidationError as error:
        raise ConfigError("\n".join(explain(error, Scoring))) from None


def figures(evaluation: Evaluation, *, sweep: bool = False) -> pl.DataFrame:
    samples, scoring, by = evaluation
    # Numbers stand in for the groups' names, which two combinations of values could share.
    numbered = samples.with_columns(date=pl.int_range(pl.len(), dtype=pl.Int32).cast(pl.Date))
    tallies = measure.tally(numbered, SCHEMAS["references"].to_frame().drop("setting"), scoring)
    found = measure.figures([tallies], scoring, has_reference=False)
    rows = conform(found.metrics.with_columns(computed_at=dt.datetime.now(dt.UTC)), TABLES["metrics"])
    matrices = conform(found.confusion, TABLES["confusion"]).drop("monitor", *(key for key in WINDOW if key != "date"))
    if sweep:
        swept = threshold_table(numbered, scoring)
        tops = matrices.filter(col("top").is_not_null()).with_columns(best_f1=False)
        matrices = pl.concat([conform(swept, tops.schema), tops])
    own = {name: samples[f"segment{i}"] for i, name in enumerate(by) if name not in {*rows.columns, *matrices.columns}}
    rows = rows.with_columns(**own).select(*map(pl.selectors.by_name, own), pl.selectors.by_name(*TABLES["metrics"]))
    return rows.join(matrices, on="date", how="left", maintain_order="left_right").with_columns(
        date=pl.lit(None, pl.Date), grain=pl.lit(None, pl.String)
    )


def write_report(evaluation: Evaluation, data: Data, out: str | PathLike[str]) -> None:
    from scorewatch.flows.report import one_period
    from scorewatch.reporting import report_path

    # Only the last part of a location, since a URL may hold a password or a token.
    title = Path(urlsplit(fspath(data)).path).name if isinstance(data, str | PathLike) else ""
    one_period.write(evaluation.samples, evaluation.scoring, title or "Evaluation", report_path(out))


def _source(data: Data, engine: Engine) -> Source:
    if isinstance(data, str | PathLike):
        return FileSource(fspath(data), Path.cwd(), engine, fspath(data))
    frame = data.collect() if isinstance(data, pl.LazyFrame) else data
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ConfigError(f"evaluate takes a Polars, pandas or Arrow frame or a path, not a {type(data).__name__}.")
    return FrameSource(frame, engine)


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
