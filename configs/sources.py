"""The config of a monitor's prediction and outcome tables."""

from typing import Self

from pydantic import model_validator

from scorewatch.configs.values import Duration, Label, Name, Names, Section, Zone


class SourceConfig(Section):
    """Where a table is, and how to read it."""

    source: Name | None = None
    """A file, glob or folder."""
    timezone: Zone | None = None
    """The zone of this table's timestamps that have none. By default the project's."""


class Predictions(SourceConfig):
    source: Name
    """A file, glob or folder."""
    id: Names = []
    """The column or columns that identify a case. Needed to join an outcome table."""
    time: Name
    """The column that says when the prediction was made."""
    score: Name
    """The column with the model's score."""
    model: Name | None = None
    """The column that names the model. Without it the model is named after the monitor."""
    observable: Name | None = None
    """A SQL condition. Rows that fail it can never have an outcome."""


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
