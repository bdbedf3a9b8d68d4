"""The config of a monitor's prediction and outcome tables."""

import datetime as dt
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from scorewatch.configs.errors import listing
from scorewatch.configs.values import Duration, Label, Name, Names, Section, Task, Zone

DATE_FORMATS = ("day first", "month first", "year first", "spreadsheet", "epoch")

Scores = Annotated[
    Annotated[Name, Tag("<column>")] | Annotated[dict[Name, Name], Field(min_length=2), Tag("<classes>")],
    Discriminator(lambda value: "<classes>" if isinstance(value, dict) else "<column>"),
]


class Spelling(Section):
    """How a table's text is written. Each key is needed only where the data cannot tell."""

    date_format: Annotated[str, Field(examples=[*DATE_FORMATS, "%d/%m/%Y %H:%M"])] | None = None
    """How to read a date such as 01/02/2026: "day first", "month first" or "year first". For numbers,
    "spreadsheet" (days since 1900) or "epoch". Or a strptime pattern."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which settles a number such as 1,234."""
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """What separates cells, if not a comma, semicolon, tab or bar."""
    encoding: str | None = None
    """The encoding of text files, if not UTF-8, UTF-16 or Windows-1252."""
    sheet: Name | None = None
    """The worksheet, if several have the columns."""

    @field_validator("date_format")
    @classmethod
    def _readable(cls, text: str | None) -> str | None:
        if text is None or "%" in text:
            return text
        if (words := text.strip().lower().replace("-", " ").replace("_", " ")) not in DATE_FORMATS:
            raise ValueError(f'use one of {listing(DATE_FORMATS)}, or a pattern such as "%d/%m/%Y"')
        return words

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError('this is not an encoding; use a name such as "cp1250" or "shift_jis"') from None
        return name


class SourceConfig(Spelling):
    """Where a table is, and how to read it."""

    source: Name | None = Field(default=None, repr=False)
    """A file, glob, folder or URL. Omit it when the label is in the prediction table."""
    table: Name | None = None
    """A database's table or view, such as "scores" or "analytics.scores"."""
    query: Name | None = None
    """A SELECT in the database's own SQL. For files it is DuckDB SQL over the table `source`."""
    endpoint: Name | None = None
    """The URL of an S3-compatible store. By default AWS_ENDPOINT_URL, or else Amazon's."""
    timezone: Zone | None = None
    """The zone of this table's timestamps that have none. By default the project's."""

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.table and self.query:
            raise ValueError("set `table` or `query`, not both")
        stranded = sorted(self.model_fields_set & {"table", "query", "endpoint", *Spelling.model_fields})
        if stranded and self.source is None:
            raise ValueError(f"`{stranded[0]}` describes a source, so set `source` here too")
        return self


class Predictions(SourceConfig):
    source: Name = Field(repr=False)
    """A file, glob, folder or URL."""
    id: Names = []
    """The column or columns that identify a case. Needed to join an outcome table."""
    time: Name
    """The column that says when the prediction was made."""
    score: Scores
    """The column with the model's score. For multiclass, with the predicted class, or a table that gives the
    probability column of each class."""
    model: Name | None = None
    """The column that names the model. Without it the model is named after the monitor."""
    observable: Name | None = None
    """A SQL condition. Rows that fail it can never have an outcome."""
    decision: Name | None = None
    """A SQL condition that is true where the positive action was really taken."""
    weight: Name | None = None
    """A column with the whole number of identical rows that each row stands for."""
    sample_weight: Name | None = None
    """A column that weights the ratios. Counts stay row counts."""


class Outcomes(SourceConfig):
    id: Names = []
    """The columns that match the predictions' id. By default they have the same names."""
    label: Name | None = None
    """The column with the label. Omit it when the table lists events only."""
    positive: Label | None = None
    """The label that the score predicts. Needed unless labels are 0/1, true/false or yes/no."""
    unlabelled: list[Label] = []
    """Labels that mean not yet known."""
    time: Name | None = None
    """The column that says when the outcome became known."""
    horizon: Duration | None = None
    """How long after a prediction an outcome still belongs to it, such as "30 days"."""
    delay: Duration | None = None
    """How far this table's feed lags, such as "2 days"."""
    duration: Name | None = None
    """For survival, the column with the time to the event or to censoring. `label` is then the event."""

    @property
    def events_only(self) -> bool:
        return self.label is None

    @model_validator(mode="after")
    def _can_label(self) -> Self:
        if self.events_only and (self.time is None or self.horizon is None):
            raise ValueError("set `label`, or both `time` and `horizon` if the table lists events only")
        if self.events_only and (self.positive is not None or self.unlabelled):
            raise ValueError("`positive` and `unlabelled` are values of a label column, so set `label` too")
        return self


class Reference(SourceConfig):
    start: dt.date | None = None
    """The first day."""
    end: dt.date | None = None
    """The last day."""
    source: Name | None = Field(default=None, repr=False)
    """A development sample, instead of dates. Its columns have the monitor's names, unless they are named here."""
    score: Scores | None = None
    """The development sample's score column."""
    label: Name | None = None
    """The development sample's label column."""
    positive: Label | None = None
    """The development sample's positive label."""
    model: Name | None = None
    """The development sample's model column."""
    duration: Name | None = None
    """The development sample's duration column."""

    @model_validator(mode="after")
    def _dates_or_sample(self) -> Self:
        dates = self.model_fields_set & {"start", "end"}
        if dates if self.source else self.model_fields_set != {"start", "end"}:
            raise ValueError("set either `start` and `end`, or the `source` of a development sample")
        if self.start and self.end and self.end < self.start:
            raise ValueError(f"the end, {self.end}, is before the start, {self.start}; swap them")
        return self


def check_tables(task: Task, predictions: Predictions, outcomes: Outcomes | None) -> None:
    """Refuse keys that the task cannot use."""
    faults = {
        "set `weight` or `sample_weight`, not both": predictions.weight and predictions.sample_weight,
        'a score for each class needs task = "multiclass"': isinstance(predictions.score, dict)
        and task != "multiclass",
        f"a {task} task has no positive action, so remove `decision`": predictions.decision and task != "binary",
    }
    if outcomes:
        faults |= {
            f"a {task} task needs `label` under outcomes": task != "binary" and outcomes.events_only,
            "a survival task needs `duration` under outcomes": task == "survival" and not outcomes.duration,
            '`duration` needs task = "survival"': task != "survival" and outcomes.duration,
            f"a {task} task has no `positive` label; remove it": task in ("regression", "multiclass")
            and outcomes.positive,
        }
    if found := [message for message, holds in faults.items() if holds]:
        raise ValueError(found[0])
