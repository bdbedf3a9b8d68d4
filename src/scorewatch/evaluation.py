"""One-off figures for a frame or a file."""

import datetime as dt
import math
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

import polars as pl
from polars import col
from pydantic import BaseModel, ValidationError

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.load import explain
from scorewatch.configs.schema import ALL, MISSING, Scoring
from scorewatch.configs.sources import Outcomes, Predictions, SourceConfig, check_tables
from scorewatch.configs.values import Task
from scorewatch.flows.grouping import refuse_overflow
from scorewatch.flows.ledger import SCHEMAS
from scorewatch.flows.one_off import read_rows
from scorewatch.metrics import measure
from scorewatch.metrics.samples import CLASSES, State, group
from scorewatch.metrics.sweep import threshold_table
from scorewatch.metrics.windows import WINDOW
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.labels import LabelRules
from scorewatch.warehouse.sources.base import Source
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.frames import FrameSource
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader
from scorewatch.warehouse.tables import TABLES, conform

Settings = TypeVar("Settings", bound=BaseModel)


class ArrowStream(Protocol):
    """A Polars, pandas or Arrow frame."""

    def __arrow_c_stream__(self, requested_schema: None = None) -> object: ...


Data = ArrowStream | pl.LazyFrame | str | PathLike[str]


class Evaluation(NamedTuple):
    samples: pl.DataFrame
    """One for each score and group, in that order."""
    scoring: Scoring
    fields: Fields
    by: list[str]
    bin_width: float | None


@dataclass(frozen=True)
class Question:
    """The arguments of `evaluate` that decide its figures."""

    score: str | Sequence[str] | Mapping[str, str]
    label: str
    task: str = "binary"
    positive: str | float | None = None
    unlabelled: str | Sequence[str] = ()
    duration: str | None = None
    threshold: float | Sequence[float] = ()
    top: float | Sequence[float] = ()
    decision: str | None = None
    by: str | Sequence[str] = ()
    weight: str | None = None
    sample_weight: str | None = None
    bin_width: float | None = None
    higher_is_positive: bool = True
    reading: Mapping[str, str | None] | None = None


def evaluate(
    data: Data,
    score: str | Sequence[str] | Mapping[str, str],
    label: str,
    *,
    task: Task = "binary",
    positive: str | float | None = None,
    unlabelled: str | Sequence[str] = (),
    duration: str | None = None,
    threshold: float | Sequence[float] = (),
    top: float | Sequence[float] = (),
    decision: str | None = None,
    by: str | Sequence[str] = (),
    weight: str | None = None,
    sample_weight: str | None = None,
    bin_width: float | None = None,
    higher_is_positive: bool = True,
    reading: Mapping[str, str | None] | None = None,
    sweep: bool = False,
    report: str | PathLike[str] | None = None,
) -> pl.DataFrame:
    """One row per score, group and cut, with the columns of the `metrics` and `confusion` tables.

    Scores that all lie in [0, 1] are probabilities, and are cut at 0.5 unless `threshold` or `top` is given.
    Other scores are ranks. Of several scores the first is the champion, and the others' rows also get the columns of
    `comparisons`. A multiclass `score` is the predicted class or a mapping from class to probability column, and
    its rows also get lists of `classes` and `class_matrix`.

    `reading` takes the keys of a source in the config, such as `decimal` or `table`. `sweep` adds a range of
    thresholds, and marks in `best_f1` the best of all there are. `report` names an HTML file to write as well.

    >>> rows = pl.DataFrame({"p": [0.9, 0.5, 0.5], "y": [1, 1, 0]})
    >>> evaluate(rows, score="p", label="y").select("concordant", "tied", "auc").row(0)
    (1, 1, 0.75)
    """
    labels, cuts, weights = (task, positive, unlabelled, duration), (threshold, top, decision), (weight, sample_weight)
    prepared = prepare(
        data, Question(score, label, *labels, *cuts, by, *weights, bin_width, higher_is_positive, reading)
    )
    if report is not None:
        write_report(prepared, data, report)
    return figures(prepared, sweep=sweep)


def prepare(data: Data, question: Question) -> Evaluation:
    scores, groups = _scores(question), _listed(question.by)
    fields, scoring = (
        _fields(question, scores[0]),
        _scoring(question, "rank" if question.task != "multiclass" else "probability"),
    )
    if (len(scores) > 1 or question.bin_width is not None) and scoring.task != "binary":
        raise ConfigError(
            "Several scores and --bin-width are for a binary task. For multiclass, give each score as CLASS=COLUMN."
        )
    if question.bin_width is not None and not 0 < question.bin_width < math.inf:
        raise ConfigError(f"--bin-width is {question.bin_width}. Give a width above 0, such as 0.002.")
    others = {f"challenger{i}": name for i, name in enumerate(scores[1:])}
    columns = Columns("the call", segments=tuple(groups), extras=tuple((*pair, "number") for pair in others.items()))
    columns = fields.with_outcomes(fields.with_predictions(columns))
    with tempfile.TemporaryDirectory(prefix="scorewatch-") as scratch, Engine(Path(scratch)) as engine:
        source = _source(data, question.reading or {}, columns, engine)
        rows = read_rows(
            Reader(source, columns, engine, stage=not isinstance(source, FrameSource)),
            fields,
            [*others, "label"] if others else [],
        )
    found = [_grouped(rows, fields, groups, paired=bool(others))]
    for column, name in others.items():
        state = pl.when(col(column).is_null()).then(State.EXCLUDED).otherwise(col("label").fill_null(State.UNLABELLED))
        rescored = rows.with_columns(key=state.cast(pl.UInt32), score=col(column).fill_null(0))
        found.append(_grouped(rescored, replace(fields, score=name), groups, paired=True))
    samples = pl.concat(found)
    within = (col(*CLASSES).list.first() >= 0) & (col(*CLASSES).list.last() <= 1)
    if all(samples.select(within.all()).row(0)):
        scoring = _scoring(question, "probability")
    return Evaluation(samples, scoring, fields, groups, question.bin_width)


def figures(evaluation: Evaluation, *, sweep: bool = False) -> pl.DataFrame:
    samples, scoring, fields, by, bin_width = evaluation
    # Numbers stand in for the groups' names, which two combinations of values could share.
    numbered = samples.with_columns(date=pl.int_range(pl.len(), dtype=pl.Int32).cast(pl.Date))
    tallies = measure.tally(
        numbered, SCHEMAS["references"].to_frame().drop("setting"), scoring, fields.classes, bin_width
    )
    found = measure.figures([tallies], scoring, has_reference=False)
    metrics = found.metrics if fields.has_scores else measure.without_scores(found.metrics)
    rows = conform(metrics.with_columns(computed_at=dt.datetime.now(dt.UTC)), TABLES["metrics"])
    matrices = _beside(found.confusion, "confusion")
    if sweep:
        _needs_binary(scoring, "--sweep")
        others = matrices.filter(col("threshold").is_null()).with_columns(best_f1=False)
        matrices = pl.concat([conform(threshold_table(numbered, scoring), others.schema), others])
    own = {name: samples[f"segment{i}"] for i, name in enumerate(by) if name not in {*rows.columns, *matrices.columns}}
    rows = rows.with_columns(**own).select(*map(pl.selectors.by_name, own), pl.selectors.by_name(*TABLES["metrics"]))
    beside = [matrices]
    if "row_case" in samples.columns:
        beside.append(_beside(_comparisons(numbered, scoring), "comparisons"))
    if scoring.task == "multiclass":
        lists = {name: _beside(getattr(found, name), name) for name in ("classes", "class_matrix")}
        beside += [each.group_by("date").agg(pl.struct(pl.exclude("date")).alias(name)) for name, each in lists.items()]
    for each in beside:
        rows = rows.join(each, on="date", how="left", maintain_order="left_right")
    return rows.with_columns(date=pl.lit(None, pl.Date), grain=pl.lit(None, pl.String))


def _scores(question: Question) -> list[Any]:
    scores = [dict(question.score)] if isinstance(question.score, Mapping) else _listed(question.score)
    if not scores or (len(scores) > 1 and len(set(scores)) < len(scores)):
        raise ConfigError("Name at least one score column, and each only once.")
    return scores


def _fields(question: Question, score: Any) -> Fields:
    own = {key: getattr(question, key) for key in ("decision", "weight", "sample_weight")}
    labels = {"positive": question.positive, "unlabelled": _listed(question.unlabelled), "duration": question.duration}
    predictions = _validated(Predictions, source="-", time="-", score=score, **own)
    outcomes, task = _validated(Outcomes, label=question.label, **labels), _validated(Scoring, task=question.task).task
    try:
        check_tables(task, predictions, outcomes)
    except ValueError as error:
        raise ConfigError(f"{str(error).replace(' under outcomes', '').capitalize()}.") from None
    hints = "give it as --positive (`positive` in Python)", "Give it as --unlabelled (`unlabelled` in Python)"
    rules = LabelRules(question.label, outcomes.positive, outcomes.unlabelled, *hints)
    return Fields(task, score, rules, question.duration, **own)


def _scoring(question: Question, score_type: str) -> Scoring:
    cuts = [*map(float, _listed(question.threshold)), *({"top": float(share)} for share in _listed(question.top))]
    own = {"task": question.task, "higher_is_positive": question.higher_is_positive}
    return _validated(Scoring, score_type=score_type, thresholds=cuts or None, **own)


def _validated(model: type[Settings], **settings: object) -> Settings:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise ConfigError("\n".join(explain(error, model))) from None


def _grouped(rows: pl.DataFrame, fields: Fields, by: list[str], *, paired: bool) -> pl.DataFrame:
    """A sample for each combination of values of the columns `by`."""
    segments, details = [f"segment{i}" for i in range(len(by))], list(fields.details)
    if paired:
        rows, details = rows.with_row_index("case").with_columns(utc=0), [*details, "case", "utc"]
    found = group(rows.with_columns(col(segments).fill_null(MISSING)), segments, details).sort("cell", *segments)
    refuse_overflow(found)
    return found.with_columns(
        model=pl.lit(fields.score if isinstance(fields.score, str) else "probabilities"),
        grain=pl.lit(ALL),
        date=pl.lit(None, pl.Date),
        segment=pl.lit(", ".join(by) or ALL),
        segment_value=pl.concat_str(segments, separator=", ") if by else pl.lit(ALL),
    )


def _comparisons(numbered: pl.DataFrame, scoring: Scoring) -> pl.DataFrame:
    """Every score has the same groups in the same order, and the first score is the champion."""
    from scorewatch.metrics.comparison import against_champion

    champion, *challengers = numbered.partition_by("model")
    found = (against_champion(each, champion.with_columns(each["date"]), ["case"], scoring) for each in challengers)
    return pl.concat(found).with_columns(champion=pl.lit(champion["model"][0]))


def _beside(rows: pl.DataFrame, table: str) -> pl.DataFrame:
    """A table's own columns, and the `date` that numbers their group."""
    return conform(rows, TABLES[table]).drop("monitor", *(key for key in WINDOW if key != "date"))


def _needs_binary(scoring: Scoring, option: str) -> None:
    if scoring.task != "binary":
        raise ConfigError(f"{option} is for a binary task. Leave it out.")


def write_report(evaluation: Evaluation, data: Data, out: str | PathLike[str]) -> None:
    from scorewatch.flows.report import one_period
    from scorewatch.reporting import report_path

    # Only the last part of a location, since a URL may hold a password or a token.
    title = Path(urlsplit(fspath(data)).path).name if isinstance(data, str | PathLike) else ""
    samples, scoring, fields, _, bin_width = evaluation
    one_period.write(samples, scoring, fields, bin_width, title or "Evaluation", report_path(out))


def _source(data: Data, reading: Mapping[str, str | None], columns: Columns, engine: Engine) -> Source:
    if isinstance(data, str | PathLike):
        settings = {key: value for key, value in reading.items() if value is not None}
        return open_source(_validated(SourceConfig, source=fspath(data), **settings), columns, Path.cwd(), engine)
    frame = data.collect() if isinstance(data, pl.LazyFrame) else data
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ConfigError(f"evaluate takes a Polars, pandas or Arrow frame or a path, not a {type(data).__name__}.")
    return FrameSource(frame, engine)


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
