"""The config of a project and its monitors."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, PrivateAttr, Tag, field_validator, model_validator

from scorewatch.configs.alerts import AlertSettings
from scorewatch.configs.environment import expand
from scorewatch.configs.errors import HistoryError
from scorewatch.configs.paths import reachable
from scorewatch.configs.sources import Outcomes, Predictions, Reference, check_tables
from scorewatch.configs.values import GRAINS, Grain, Name, Names, Number, Section, Span, Task, Zone, distinct

ALL = "all"
MISSING = "(missing)"


class Top(Section):
    top: Annotated[Number, Field(gt=0, le=1)]
    """The share of a window's predictions to flag."""


def _kind_of_cut(value: object) -> str:
    return "<top>" if isinstance(value, dict | Top) else "<threshold>"


Cut = Annotated[Annotated[Number, Tag("<threshold>")] | Annotated[Top, Tag("<top>")], Discriminator(_kind_of_cut)]


class Scoring(Section):
    """How scores are read and cut."""

    task: Task = "binary"
    """The kind of target."""
    score_type: Literal["probability", "rank"] = "probability"
    """Use "rank" for scorecard points or logits."""
    higher_is_positive: bool = True
    """False when a lower score means that the positive label is more likely."""
    thresholds: Annotated[list[Cut], AfterValidator(distinct)] | None = None
    """The cuts that get a confusion matrix, such as [0.5, { top = 0.1 }]. For probabilities, [0.5] by default."""
    bins: Annotated[list[Number], Field(min_length=1, max_length=200)] | None = None
    """The edges between rating grades. By default the reference's deciles."""

    @property
    def is_probability(self) -> bool:
        return self.score_type == "probability" and self.task in ("binary", "multiclass")

    @property
    def sign(self) -> float:
        """What turns a score so that higher means positive."""
        return 1.0 if self.higher_is_positive else -1.0

    @property
    def rank_index(self) -> str:
        """The column that says how well the scores rank."""
        return "c_index" if self.task in ("regression", "survival") else "auc"

    @property
    def cuts(self) -> list[float | Top]:
        if self.thresholds is not None:
            return self.thresholds
        return [0.5] if self.is_probability and self.task == "binary" else []

    @property
    def fixed_cuts(self) -> list[float]:
        return [cut for cut in self.cuts if not isinstance(cut, Top)]

    @field_validator("bins")
    @classmethod
    def _ascending(cls, edges: list[float] | None) -> list[float] | None:
        return edges and sorted(set(edges))

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        if self.thresholds and self.task != "binary":
            raise ValueError(f"a {self.task} task has no positive class to flag, so remove `thresholds`")
        if self.task == "multiclass" and not (self.higher_is_positive and self.is_probability):
            raise ValueError(
                "a multiclass task takes classes or probabilities, so remove `higher_is_positive` and `score_type`"
            )
        for key, values in (("thresholds", self.fixed_cuts), ("bins", self.bins or [])):
            outside = [value for value in values if not 0 <= value <= 1]
            if self.is_probability and outside:
                raise ValueError(
                    f"`{key}` has {outside[0]:g}, but probabilities lie between 0 and 1. "
                    'Mend it, or set score_type = "rank" if the scores are points or logits'
                )
        return self


class Monitor(Scoring, AlertSettings):
    """One target, scored by one or more models."""

    grains: Annotated[list[Grain], Field(min_length=1)] = ["day"]
    """The lengths of window to measure. Weeks start on Monday."""
    segments: Names = []
    """Columns of the prediction table whose values are also measured separately."""
    features: Annotated[Names, Field(max_length=500)] = []
    """Columns of the prediction table whose drift from the reference is measured."""
    champion: Name | None = None
    """The model that the others are tested against."""
    reference: Reference | None = None
    """The period or development sample that windows are compared with. By default each model's first 28 days."""
    predictions: Predictions
    outcomes: Outcomes | None = None

    @property
    def development_sample(self) -> Reference | None:
        return self.reference if self.reference and self.reference.source else None

    @property
    def finest_grain(self) -> Grain:
        return self.grains[0]

    @property
    def joins_outcomes(self) -> bool:
        return self.outcomes is not None and self.outcomes.source is not None

    @property
    def events_only(self) -> bool:
        return self.outcomes is not None and self.outcomes.events_only

    @property
    def horizon(self) -> Span | None:
        return self.outcomes.horizon if self.outcomes else None

    @property
    def waits(self) -> list[Span]:
        """What must pass, in order, before a prediction's outcome is final."""
        return [span for span in (self.horizon, self.outcomes and self.outcomes.delay) if span]

    @field_validator("grains")
    @classmethod
    def _finest_first(cls, grains: list[Grain]) -> list[Grain]:
        return [grain for grain in GRAINS if grain in grains]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if ALL in self.segments:
            raise ValueError(f'"{ALL}" stands for the whole population, so rename that column to use it as a segment')
        check_tables(self.task, self.predictions, self.outcomes)
        if self.champion and not (self.task == "binary" and self.predictions.id and self.predictions.model):
            raise ValueError(
                "`champion` compares binary models on the same cases, so set `id` and `model` under predictions"
            )
        if self.outcomes and self.joins_outcomes:
            if not self.predictions.id:
                raise ValueError("set `id` under predictions: it is how the outcome table is joined")
            if self.outcomes.id and len(self.outcomes.id) != len(self.predictions.id):
                raise ValueError("`id` must list as many columns under outcomes as under predictions")
        return self


class Config(Section):
    history: Name = "history"
    """The folder for metric history."""
    timezone: Zone = "UTC"
    """Where days begin, and the zone of the schedule."""
    schedule: str = "0 2 * * *"
    """When `serve` runs, as a cron line."""
    notify: Annotated[Names, Field(repr=False)] = []
    """Apprise URLs that get alerts. ${NAME} reads the environment."""
    dask_scheduler: Name | None = None
    """The address of a Dask cluster to measure on, such as "tcp://host:8786". ${NAME} reads the environment."""
    monitors: Annotated[dict[Annotated[Name, Field(max_length=80)], Monitor], Field(min_length=1)]
    """The monitors, by name."""
    _path: Path = PrivateAttr(default=Path("scorewatch.toml"))

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        """What the config's paths are relative to."""
        return self._path.parent

    @property
    def history_folder(self) -> Path:
        return reachable(expand(self.history, "`history`"), self.folder, "`history`", HistoryError)

    def located_at(self, path: Path) -> Self:
        self._path = path.absolute()
        return self

    @field_validator("schedule")
    @classmethod
    def _cron(cls, line: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            CronSim(line, dt.datetime(2000, 1, 1))
        except CronSimError as error:
            raise ValueError(f'{str(error).lower()}; write a cron line such as "0 2 * * *"') from None
        return line

    @field_validator("monitors")
    @classmethod
    def _distinct_folders(cls, monitors: dict[str, Monitor]) -> dict[str, Monitor]:
        if len({name.casefold() for name in monitors}) < len(monitors):
            raise ValueError("two monitors' names differ only in case, which some disks ignore; rename one")
        return monitors
