"""Decide which label values are positive, negative or not yet known."""

import re
from typing import NamedTuple

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError, listing
from scorewatch.warehouse.engine import literal
from scorewatch.warehouse.sources.cells import MISSING_WORDS

MOST_LABEL_SPELLINGS = 100
SPELLING = "coalesce(label, label_number::VARCHAR)"
_BOOLEANS = dict.fromkeys(["1", "true", "yes", "y", "t"], "1") | dict.fromkeys(["0", "false", "no", "n", "f"], "0")


class LabelRules(NamedTuple):
    column: str
    positive: str | None
    unlabelled: list[str]
    how_to_set_positive: str
    how_to_set_unlabelled: str


class Classes(NamedTuple):
    """The spellings of each class, as they stand in the source."""

    positive: list[str]
    negative: list[str]

    def sql(self) -> str:
        """1, 0 or NULL for a row's label. DuckDB drops the tests of whichever of its two columns is NULL."""
        cases = ["WHEN false THEN NULL::UTINYINT"]
        for value, spellings in enumerate([self.negative, self.positive]):
            numbers = {each for each in map(meaning_of, spellings) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", each)}
            tests = [f"label_number = {number}" for number in numbers]
            tests += [f"label = {literal(spelling)}" for spelling in spellings]
            cases += [f"WHEN {test} THEN {value}::UTINYINT" for test in tests]
        return f"CASE {' '.join(cases)} END"


def classify(found: pl.DataFrame, rules: LabelRules) -> Classes:
    """`found` has the `rows` of each `label` in each `part`."""
    totals = found.drop_nulls("label").group_by("label").agg(col("rows").sum(), col("part").min())
    totals = totals.sort("rows", "label", descending=[True, False])
    positive = meaning_of(rules.positive) if rules.positive is not None else None
    values: dict[str, list[str]] = {}
    for spelling in totals["label"]:
        values.setdefault(meaning_of(spelling), []).append(spelling)
    for meaning in {*map(meaning_of, rules.unlabelled), *MISSING_WORDS} - {positive, "none"}:
        values.pop(meaning, None)
    # "none" is Python's missing value, but also the natural opposite of "fraud".
    others = set(values) - {"none"}
    if "none" in map(meaning_of, rules.unlabelled) or (
        positive != "none" and (len(others) > 1 or others <= {"0", "1"})
    ):
        values.pop("none", None)
    names = [spellings[0] for spellings in values.values()]
    if len(values) > 2:
        expected = {positive or "1", *(["0"] if (positive or "1") == "1" else [])}
        odd = [spellings for meaning, spellings in values.items() if meaning not in expected][-1]
        rows = totals.filter(col("label").is_in(odd))
        count = rows["rows"].sum()
        how_many = f"{len(values)}" if len(totals) < MOST_LABEL_SPELLINGS else "too many"
        raise DataError(
            f'{rows["part"][0]}: column "{rules.column}" has {how_many} values ({listing(names, 6)}), but a binary '
            f'label takes two. {count:,} {"row is" if count == 1 else "rows are"} "{odd[0]}". '
            f"{rules.how_to_set_unlabelled} to treat that value as not yet known."
        )
    where = f'{totals["part"][0]}: column "{rules.column}" has the values {listing(names)}' if names else ""
    if positive is None and not set(values) <= {"0", "1"}:
        raise DataError(f"{where}. Say which one the score predicts: {rules.how_to_set_positive}.")
    if positive is not None and len(values) == 2 and positive not in values:
        raise DataError(f'{where}, and neither is "{rules.positive}". To mend it, {rules.how_to_set_positive}.')
    positives = values.pop(positive or "1", [])
    return Classes(positives, next(iter(values.values()), []))


def meaning_of(spelling: str) -> str:
    """One form for the ways to write a value: TRUE, Yes and 1.0 are all "1"."""
    text = re.sub(r"^(-?\d+)[.,]0*$", r"\1", spelling.strip().casefold())
    return _BOOLEANS.get(text, text)
