"""Which columns of a table could play each role, going by their names and a sample of their values."""

import re
from collections.abc import Iterable

from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS, meaning_of
from scorewatch.warehouse.profile import Profile
from scorewatch.warehouse.sources.cells import MISSING_WORDS

# Words in a column's name that speak for a role.
ID_WORDS = "id|uuid|guid|key|no|nr|number|ref"
SCORE_WORDS = "score|scores|prob|proba|probability|p|pd|propensity|risk|pred|prediction|predicted|yhat|hat|logit|points"
SCORED_AT_WORDS = "scored|scoring|score|predicted|prediction|inference|ts|timestamp"
_TIME_WORDS = "ts|timestamp|time|date|day|dt|at|epoch|month"
LABEL_WORDS = r"label|target|outcome|y|actual|truth|bad|churn\w*|default\w*|fraud\w*|converted"

MOST_CATEGORIES = 30
PENDING = ("pending", "unknown", "open", "tbd", "?", "-")
NONE = "none"
"""A label that may mean no outcome, or the outcome that nothing happened."""
NO_VALUE = set(MISSING_WORDS) - {NONE}
_PROBABILITY = r"^0?[.,]\d|^[01]([.,]0*)?$|%$|[eE]-"


def named(columns: Iterable[str], words: str) -> list[str]:
    """Those with one of the words in their name, be it in snake case, camel case or prose."""

    def split(column: str) -> list[str]:
        return re.split(r"[\W_]+", re.sub("([a-z])([A-Z])", r"\1 \2", column).lower())

    return [column for column in columns if any(re.fullmatch(words, word) for word in split(column))]


def times(table: Profile) -> list[str]:
    numbers = named(table.holding("integer", "number"), _TIME_WORDS)
    return table.holding("date", "timestamp", "instant") or [
        column for column in numbers if table.values(column).str.contains(r"^\d{5}").all()
    ]


def scores(table: Profile) -> list[str]:
    numbers = [each for each in table.holding("integer", "number") if not named([each], ID_WORDS)]
    fractions = [each for each in numbers if "number" in table.kinds[each]]
    chances = [each for each in fractions if _holds_probabilities(table, each)]
    by_name = [each for each in named(numbers, SCORE_WORDS) if not is_yes_or_no(table, each)]
    return [each for each in by_name if each in chances] or by_name or chances or fractions or numbers


def labels(table: Profile, taken: Iterable[object]) -> list[str]:
    others = [*taken, *times(table), *named(table.kinds, "pred|predicted|prediction|model|version")]
    counts = {
        column: len(_meanings(table, column) - {*PENDING, NONE}) for column in table.kinds if column not in others
    }
    return [column for column, count in counts.items() if count == 2 or (count < 6 and named([column], LABEL_WORDS))]


def segments(table: Profile) -> list[str]:
    most = min(MOST_CATEGORIES, len(table.rows) / 2)
    return [column for column in table.holding("text") if 1 < len(table.values(column)) <= most]


def is_yes_or_no(table: Profile, column: str) -> bool:
    return _meanings(table, column) <= {"0", "1"}


def _meanings(table: Profile, column: str) -> set[str]:
    return set(map(meaning_of, table.values(column).head(MOST_LABEL_SPELLINGS))) - NO_VALUE


def _holds_probabilities(table: Profile, column: str) -> bool:
    finite = table.rows[column].filter(table.rows[column].str.contains(r"\d"))
    return finite.str.contains(_PROBABILITY).sum() > 0.9 * len(finite)
