"""What a task needs of each row: the columns to read, and the SQL that makes a label, a state and details of them."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.configs.schema import Monitor
from scorewatch.configs.values import Task
from scorewatch.metrics.samples import State
from scorewatch.warehouse.engine import literal, literals
from scorewatch.warehouse.labels import Classes, LabelRules, classify
from scorewatch.warehouse.sources.cells import MISSING_WORDS
from scorewatch.warehouse.sources.columns import Columns

PREDICTED_CLASS = "(predicted class)"
MOST_CLASSES = 1_000
MOST_WEIGHT = 4 * 10**9  # of one window, whose pairs must fit in 64 bits


@dataclass(frozen=True)
class Fields:
    task: Task
    score: str | dict[str, str]
    rules: LabelRules | None
    """None if the rows have no label column."""
    duration: str | None = None
    weight: str | None = None
    sample_weight: str | None = None
    decision: str | None = None
    features: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, monitor: Monitor) -> Self:
        predictions, outcomes, section = monitor.predictions, monitor.outcomes, f"[monitors.{name}.outcomes]"
        rules = None
        if outcomes and outcomes.label:
            hints = f"set `positive` in {section}", f"List it under `unlabelled` in {section}"
            rules = LabelRules(outcomes.label, outcomes.positive, outcomes.unlabelled, *hints)
        own = predictions.weight, predictions.sample_weight, predictions.decision
        return cls(
            monitor.task,
            predictions.score,
            rules,
            outcomes.duration if outcomes else None,
            *own,
            tuple(monitor.features),
        )

    @property
    def classes(self) -> list[str]:
        """The classes that have a probability column."""
        return list(self.score) if isinstance(self.score, dict) else []

    @property
    def has_scores(self) -> bool:
        return self.task != "multiclass" or bool(self.classes)

    @property
    def feature_details(self) -> dict[str, str]:
        """The name of each detail whose drift is measured."""
        named = {f"feature{i}": name for i, name in enumerate(self.features)}
        return named | ({"predicted": PREDICTED_CLASS} if self.task == "multiclass" else {})

    def with_predictions(self, columns: Columns) -> Columns:
        extras = [(name, own, "number") for name, own in self._weights.items()]
        extras += [(f"feature{i}", own, "feature") for i, own in enumerate(self.features)]
        extras += [("decision", self.decision, "condition")] if self.decision else []
        if isinstance(self.score, dict):
            extras += [(f"p{i}", own, "number") for i, own in enumerate(self.score.values())]
        elif self.task == "multiclass":
            extras.append(("own_class", self.score, "text"))
        else:
            columns = replace(columns, score=self.score)
        return replace(columns, extras=(*columns.extras, *extras))

    def with_outcomes(self, columns: Columns) -> Columns:
        if self.rules is None:
            return columns
        if self.task in ("regression", "multiclass"):
            kind = "number" if self.task == "regression" else "text"
            return replace(columns, extras=(*columns.extras, ("own_label", self.rules.column, kind)))
        duration = [("own_duration", self.duration, "number")] if self.duration else []
        return replace(columns, label=self.rules.column, extras=(*columns.extras, *duration))

    def classify(self, labels: pl.DataFrame) -> Classes:
        has_two = self.rules is not None and self.task in ("binary", "survival")
        return classify(labels, self.rules) if self.rules and has_two else Classes([], [])

    def scored(self, predictions: str) -> str:
        """Give multiclass predictions a `predicted` class, and as their `score` its probability."""
        if self.task != "multiclass":
            return predictions
        if not self.classes:
            # The score only tells duplicates apart.
            named = f"SELECT *, {self._class_name('own_class')} AS predicted FROM ({predictions})"
            return f"SELECT *, CASE WHEN predicted NOT NULL THEN hash(predicted) / {2**64} END AS score FROM ({named})"
        each = [f"p{i}" for i in range(len(self.classes))]
        highest = f"CASE WHEN {' AND '.join(f'{p} NOT NULL' for p in each)} THEN greatest({', '.join(each)}) END"
        cases = " ".join(f"WHEN {p} THEN {literal(name)}" for p, name in zip(each, self.classes, strict=True))
        return f"SELECT *, CASE score {cases} END AS predicted FROM (SELECT *, {highest} AS score FROM ({predictions}))"

    def label(self, classes: Classes) -> str:
        """SQL for what an outcome row says, or NULL if that is not yet known."""
        if self.rules is None:
            return self.no_label
        if self.task == "regression":
            unknown = f"SELECT try_cast(unnest([{literals(self.rules.unlabelled)}]) AS DOUBLE)"
            return (
                f"CASE WHEN coalesce(own_label NOT IN ({unknown}), true) THEN own_label END"
                if self.rules.unlabelled
                else "own_label"
            )
        if self.task == "multiclass":
            return self._class_name("own_label", *self.rules.unlabelled)
        if self.task == "survival":
            known = f"{classes.sql()} NOT NULL AND own_duration NOT NULL"
            return f"CASE WHEN {known} THEN struct_pack(event := {classes.sql()}, duration := own_duration) END"
        return classes.sql()

    @property
    def no_label(self) -> str:
        types = {"regression": "DOUBLE", "multiclass": "VARCHAR", "survival": "STRUCT(event UTINYINT, duration DOUBLE)"}
        return f"NULL::{types.get(self.task, 'UTINYINT')}"

    @property
    def state(self) -> str:
        """SQL for the State of a row with a `score` and a `label`. Without a positive class, labelled is negative."""
        labelled = f"CASE WHEN label NOT NULL THEN {State.NEGATIVE:d} END"
        known = {"binary": "label", "survival": "label.event"}.get(self.task, labelled)
        return f"(CASE WHEN score IS NULL THEN {State.EXCLUDED:d} ELSE coalesce({known}, {State.UNLABELLED:d}) END)"

    @property
    def details(self) -> dict[str, str]:
        """SQL for what the task's figures need beside the state and the score."""
        own = {
            "binary": {"decision": "coalesce(decision, false)"} if self.decision else {},
            "regression": {"outcome": "label"},
            "survival": {"duration": "label.duration"},
            "multiclass": {"actual": "label", "predicted": "predicted"},
        }[self.task]
        return own | {f"p{i}": f"p{i}" for i in range(len(self.classes))}

    @property
    def selected(self) -> dict[str, str]:
        """SQL for every column of a pulled row but its key and segments."""
        as_read = (*self._weights, *self.feature_details)
        return {"score": "score"} | {name: name for name in as_read} | self.details

    def checked(self, rows: pl.DataFrame, where: str) -> pl.DataFrame:
        """Refuse values that no figure could use. A row of weight 0 is no row."""
        counts = col("key") % len(State) <= State.UNLABELLED

        def refuse(name: str, own: str | None, wrong: pl.Expr, mend: str) -> None:
            found = rows.select(col(name).filter(wrong & counts)).to_series() if name in rows.columns else pl.Series()
            if len(found):
                shown = "an empty cell" if found[0] is None else f"{found[0]:g}"
                raise DataError(f'{where}: column "{own}" holds {shown}, {mend}.')

        for name, own in self._weights.items():
            refuse(
                name,
                own,
                ~(col(name).is_finite() & (col(name) >= 0)).fill_null(False),
                "but a weight is a number of 0 or more. Mend it",
            )
        as_frequency = "but `weight` is a whole number of identical rows. Use `sample_weight` (--sample-weight) instead"
        refuse("weight", self.weight, (col("weight") % 1 != 0) | (col("weight") > MOST_WEIGHT), as_frequency)
        refuse(
            "outcome",
            self.rules and self.rules.column,
            col("outcome").is_infinite(),
            "but an outcome is finite. Mend it, or leave it empty",
        )
        refuse(
            "duration", self.duration, col("duration") < 0, "but a duration is 0 or more. Mend it, or leave it empty"
        )
        for i, own in enumerate(self.score.values() if isinstance(self.score, dict) else ()):
            refuse(
                f"p{i}",
                own,
                ~col(f"p{i}").is_between(0, 1),
                "but probabilities lie between 0 and 1. Convert the scores",
            )
        for name, column in (("actual", self.rules and self.rules.column), ("predicted", self.score)):
            if name in rows.columns and rows[name].n_unique() > MOST_CLASSES:
                raise DataError(
                    f'{where}: column "{column}" has over {MOST_CLASSES:,} values, so it does not hold classes. Name '
                    "another column, or use the regression task for amounts."
                )
        if self.weight:
            return rows.with_columns(col("weight").cast(pl.Int64, strict=False).clip(0).fill_null(1)).filter(
                col("weight") > 0
            )
        return rows

    @property
    def _weights(self) -> dict[str, str]:
        return {name: own for name, own in (("weight", self.weight), ("sample_weight", self.sample_weight)) if own}

    def _class_name(self, column: str, *unlabelled: str) -> str:
        """101, 101.0 and " 101" are one class. "None" is a class like any other, unless it is listed."""
        kept = {"none", *(name.lower() for name in self.classes)}
        unknown = literals(sorted({*MISSING_WORDS} - kept | {word.strip().lower() for word in unlabelled}))
        name = rf"regexp_replace(trim({column}), '^(-?\d+)\.0*$', '\1')"
        return f"CASE WHEN lower({name}) NOT IN ({unknown}) THEN {name} END"
