"""The arguments of `evaluate`, checked as a config's keys are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.load import explain
from scorewatch.configs.schema import Scoring
from scorewatch.configs.sources import Outcomes, Predictions, check_tables
from scorewatch.warehouse.fields import Fields
from scorewatch.warehouse.labels import LabelRules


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


def scores_of(question: Question) -> list[Any]:
    scores = [dict(question.score)] if isinstance(question.score, Mapping) else listed(question.score)
    if not scores or (len(scores) > 1 and len(set(scores)) < len(scores)):
        raise ConfigError("Name at least one score column, and each only once.")
    return scores


def fields_of(question: Question, score: Any) -> Fields:
    own = {key: getattr(question, key) for key in ("decision", "weight", "sample_weight")}
    labels = {"positive": question.positive, "unlabelled": listed(question.unlabelled), "duration": question.duration}
    predictions = validated(Predictions, source="-", time="-", score=score, **own)
    outcomes, task = validated(Outcomes, label=question.label, **labels), validated(Scoring, task=question.task).task
    try:
        check_tables(task, predictions, outcomes)
    except ValueError as error:
        raise ConfigError(f"{str(error).replace(' under outcomes', '').capitalize()}.") from None
    hints = "give it as --positive (`positive` in Python)", "Give it as --unlabelled (`unlabelled` in Python)"
    rules = LabelRules(question.label, outcomes.positive, outcomes.unlabelled, *hints)
    return Fields(task, score, rules, question.duration, **own)


def scoring_of(question: Question, score_type: str) -> Scoring:
    cuts = [*map(float, listed(question.threshold)), *({"top": float(share)} for share in listed(question.top))]
    own = {"task": question.task, "higher_is_positive": question.higher_is_positive}
    return validated(Scoring, score_type=score_type, thresholds=cuts or None, **own)


def validated[Settings: BaseModel](model: type[Settings], **settings: object) -> Settings:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise ConfigError("\n".join(explain(error, model))) from None


def listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
