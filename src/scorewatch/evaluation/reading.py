"""Read the table that a question is about, as samples."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl
from polars import col

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.schema import ALL, MISSING, Scoring
from scorewatch.configs.sources import SourceConfig
from scorewatch.evaluation.question import Question, fields_of, listed, scores_of, scoring_of, validated
from scorewatch.flows.grouping import refuse_overflow
from scorewatch.flows.one_off import read_rows
from scorewatch.metrics.samples import State, are_probabilities
from scorewatch.metrics.sorting import group
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.sources.base import Source
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.frames import FrameSource
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader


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


def prepare(data: Data, question: Question) -> Evaluation:
    scores, groups = scores_of(question), listed(question.by)
    fields, scoring = (
        fields_of(question, scores[0]),
        scoring_of(question, "rank" if question.task != "multiclass" else "probability"),
    )
    if (len(scores) > 1 or question.bin_width is not None) and scoring.task != "binary":
        raise ConfigError(
            "Several scores and --bin-width are for a binary task. For multiclass, give each score as CLASS=COLUMN."
        )
    if question.bin_width is not None and not 0 < question.bin_width < math.inf:
        raise ConfigError(f"--bin-width is {question.bin_width}. Give a width above 0, such as 0.002.")
    others = {f"challenger{i}": name for i, name in enumerate(scores[1:])}
    columns = Columns(
        "the call",
        cuts=tuple(scoring.fixed_cuts),
        segments=tuple(groups),
        extras=tuple((*pair, "number") for pair in others.items()),
    )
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
        rescored = rows.with_columns(key=state.cast(rows["key"].dtype), score=col(column).fill_null(0))
        found.append(_grouped(rescored, replace(fields, score=name), groups, paired=True))
    samples = pl.concat(found)
    if are_probabilities(samples):
        scoring = scoring_of(question, "probability")
    return Evaluation(samples, scoring, fields, groups, question.bin_width)


def _source(data: Data, reading: Mapping[str, str | None], columns: Columns, engine: Engine) -> Source:
    if isinstance(data, str | PathLike):
        settings = {key: value for key, value in reading.items() if value is not None}
        return open_source(validated(SourceConfig, source=fspath(data), **settings), columns, Path.cwd(), engine)
    frame = data.collect() if isinstance(data, pl.LazyFrame) else data
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ConfigError(f"evaluate takes a Polars, pandas or Arrow frame or a path, not a {type(data).__name__}.")
    return FrameSource(frame, engine)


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
