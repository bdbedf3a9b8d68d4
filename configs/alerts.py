"""The config of a monitor's alert rules."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self, cast

from pydantic import field_validator, model_validator

from scorewatch.configs.errors import listing, suggest
from scorewatch.configs.figures import FIGURES, LIMITABLE, OF_SCORES, REGRESSION_ERRORS, WITH_INTERVAL, Figure
from scorewatch.configs.values import Grain, Label, Name, Names, Number, Section

if TYPE_CHECKING:
    from scorewatch.configs.schema import Monitor

RuleName = Literal[
    "ranking",
    "too_good",
    "calibration",
    "cuts",
    "error",
    "score_shift",
    "feature_drift",
    "challenger",
    "volume",
    "outcomes",
    "source_loss",
]
Sensitivity = Literal["low", "normal", "high"]
Severity = Literal["warning", "critical"]


class Limit(Section):
    """A fixed limit on one figure."""

    metric: Name
    """A column of `metrics` or `confusion`, or `auc_difference`."""
    below: Number | None = None
    """Alert when the figure is less than this."""
    above: Number | None = None
    """Alert when the figure is more than this."""
    severity: Severity = "warning"
    grain: Grain | None = None
    """Judge only windows of this length. By default all of the monitor's."""
    segment: Name | None = None
    """Judge each value of this segment, in place of the whole population."""
    segment_value: Label | None = None
    """Judge only this value of `segment`."""
    threshold: Number | None = None
    """Judge only the cut at this threshold. By default every cut."""
    top: Number | None = None
    """Judge only the cut that flags this share."""
    decision: bool = False
    """Judge only the decision that was really taken."""
    whole_interval: bool = False
    """Alert only when the figure's whole 95% interval is past the limit."""

    @property
    def figure(self) -> Figure:
        return FIGURES[self.metric]

    @field_validator("metric")
    @classmethod
    def _known(cls, metric: str) -> str:
        if metric not in LIMITABLE:
            raise ValueError(f"there is no such metric. {suggest(metric, LIMITABLE, 'metrics')}".rstrip("."))
        return metric

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for fault in self._faults():
            raise ValueError(f'the limit on "{self.metric}" {fault}')
        return self

    def _faults(self) -> Iterator[str]:
        figure = self.figure
        if self.below is None and self.above is None:
            yield "needs `below` or `above`. Add one"
        if self.below is not None and self.above is not None and self.below > self.above:
            yield "has `below` greater than `above`, so every window would break it. Swap them"
        for bound in (self.below, self.above):
            if bound is not None and not figure.lowest <= bound <= figure.highest:
                yield f"is {bound:g}, but that metric runs from {figure.lowest:g} to {figure.highest:g}. Mend it"
        if self.whole_interval and self.metric not in WITH_INTERVAL:
            yield f"sets `whole_interval`, but only {listing(WITH_INTERVAL)} have an interval. Remove it"
        if self.segment_value is not None and self.segment is None:
            yield "sets `segment_value`, so name its column in `segment` too"
        cuts = [key for key in ("threshold", "top", "decision") if key in self.model_dump(exclude_defaults=True)]
        if len(cuts) > 1:
            yield f"sets both `{cuts[0]}` and `{cuts[1]}`. Write one limit for each"
        if cuts and figure.table != "confusion":
            yield f"names a cut, but that metric does not depend on one. Remove `{cuts[0]}`"

    def misfits(self, monitor: Monitor) -> Iterator[str]:
        """Why the limit could never fire on this monitor."""
        tops = [getattr(cut, "top", None) for cut in monitor.cuts]
        if monitor.task not in self.figure.tasks:
            own = (name for name in LIMITABLE if monitor.task in FIGURES[name].tasks)
            yield f"is not measured for a {monitor.task} task. Use one of {listing(own, 40)}"
        if self.metric in OF_SCORES and predicts_a_class(monitor):
            yield "needs scores, but `score` is a predicted class. Give a probability column for each class"
        if self.metric in REGRESSION_ERRORS and not monitor.higher_is_positive:
            yield "needs estimates of the outcome, but with higher_is_positive = false scores only rank. Remove it"
        if self.metric == "auc_change" and not monitor.development_sample:
            yield "needs a development sample. Set `source` under reference"
        if self.figure.table == "comparisons" and not monitor.champion:
            yield "needs a `champion`. Name one"
        if self.decision and not monitor.predictions.decision:
            yield "is for the decision taken. Set `decision` under predictions"
        if self.grain and self.grain not in monitor.grains:
            yield f'is for the grain "{self.grain}". Add that to `grains`'
        if self.segment not in (None, "all", *monitor.segments):
            yield f'is for the segment "{self.segment}". Add that to `segments`'
        if self.figure.needs != "scores" and monitor.outcomes is None:
            yield "needs labels. Add an `outcomes` table"
        if self.figure.of_probabilities and not monitor.is_probability:
            yield 'needs probabilities, but score_type is "rank". Remove it'
        if (
            self.figure.table == "confusion"
            and monitor.task == "binary"
            and not (monitor.cuts or monitor.predictions.decision)
        ):
            yield "needs a cut. Set `thresholds`"
        if self.threshold not in (None, *monitor.fixed_cuts):
            yield f"is for the threshold {self.threshold:g}. Add that to `thresholds`"
        if self.top not in (None, *tops):
            yield f"is for the cut {{ top = {self.top:g} }}. Add that to `thresholds`"


def predicts_a_class(monitor: Monitor) -> bool:
    """Whether predictions have no scores at all."""
    return monitor.task == "multiclass" and isinstance(monitor.predictions.score, str)


class AlertSettings(Section):
    """The keys of a monitor that change its alerts and none of its figures."""

    sensitivity: Sensitivity = "normal"
    """How readily the built-in rules fire. Limits ignore it."""
    rules_off: list[RuleName] = []
    """Built-in rules to turn off."""
    retired: Names = []
    """Models that were stopped on purpose. Their alerts close with their last window."""
    limits: list[Limit] = []
    """Fixed limits, beside the built-in rules."""

    @model_validator(mode="after")
    def _limits_fit(self) -> Self:
        for limit in self.limits:
            for misfit in limit.misfits(cast("Monitor", self)):
                raise ValueError(f'the limit on "{limit.metric}" {misfit}')
        return self
