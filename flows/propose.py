"""Propose a monitor from a look at its tables, and ask about what they do not tell."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from scorewatch.configs.errors import ConfigError, DataError, listing
from scorewatch.configs.load import validated
from scorewatch.configs.sources import SourceConfig
from scorewatch.flows import guess
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.labels import MOST_LABEL_SPELLINGS, meaning_of
from scorewatch.warehouse.profile import Profile, profile
from scorewatch.warehouse.sources.base import Source, Unsettled, column_key
from scorewatch.warehouse.sources.columns import Columns, find_column
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader
from scorewatch.warehouse.sources.sliced import SlicedTable

NO_COLUMN = "none"
Keys = dict[str, Any]
_PLAIN_NAMES = r"\d*|label|target|outcome|y|y_true|actual|truth|status|yes|true"


class Question(NamedTuple):
    option: str
    """The option that answers it beforehand."""
    text: str
    choices: Sequence[str] = ()


@dataclass
class Proposal:
    name: str
    predictions: Keys
    outcomes: Keys = field(default_factory=dict)
    settings: Keys = field(default_factory=dict)
    segments: list[str] = field(default_factory=list)
    """Columns that could serve as segments."""


@dataclass(frozen=True)
class Proposer:
    """`given` holds the options that the user set, by their names without the leading dashes.

    The profile of the predictions is called `scored` throughout, and that of the outcomes `seen`.
    """

    given: dict[str, str]
    ask: Callable[[Question], str]
    engine: Engine

    def propose(self) -> Proposal:
        predictions = self._place("predictions", "table")
        scored = self._look(predictions, "table")
        time = self._column(
            "time", "says when each prediction was made", scored, guess.times(scored), guess.SCORED_AT_WORDS
        )
        score = self._column("score", "holds the model's score", scored, guess.scores(scored), guess.SCORE_WORDS)
        predictions |= {"time": time, "score": score}
        models = [each for each in guess.named(scored.kinds, "model|version") if each not in (time, score)]
        if models or "model" in self.given:
            predictions["model"] = self._column("model", "names the model", scored, models, "model", optional=True)
        [(low, high)] = self._read(predictions, "SELECT min(score), max(score) FROM rows", time=time, score=score)
        proposal = Proposal(self.given.get("name", ""), predictions)
        if low is not None and (low < 0 or high > 1):
            proposal.settings["score_type"] = "rank"
        if "outcomes" in self.given:
            self._join(proposal, scored)
        else:
            self._own_label(proposal, scored)
        used = [*predictions.values(), *predictions.get("id", ()), proposal.outcomes.get("label")]
        proposal.segments = [each for each in guess.segments(scored) if each not in used]
        proposal.name = proposal.name or _monitor_name(proposal)
        return proposal

    def _own_label(self, proposal: Proposal, scored: Profile) -> None:
        labels = guess.labels(scored, proposal.predictions.values())
        if labels or "label" in self.given:
            label = self._column(
                "label", "holds the outcome", scored, labels, guess.LABEL_WORDS, optional=True, sure=False
            )
            proposal.outcomes = self._classes(proposal.predictions, label) if label else {}
        if "id" in self.given:
            proposal.predictions["id"] = self._ids("id", scored, [])

    def _join(self, proposal: Proposal, scored: Profile) -> None:
        proposal.outcomes = outcomes = self._place("outcomes", "outcomes-table")
        seen = self._look(outcomes, "outcomes-table")
        proposal.predictions["id"], outcomes["id"] = self._shared_ids(proposal.predictions, scored, seen)
        self._label_and_time(outcomes, seen)
        recurs = not seen.tells_apart(outcomes["id"]) and _scored_again(scored, proposal.predictions)
        if "label" not in outcomes or (recurs and outcomes.get("time")) or "horizon" in self.given:
            question = Question("horizon", 'For how long does an outcome belong to a prediction, such as "30 days"?')
            outcomes["horizon"] = self._answer(question)

    def _shared_ids(self, predictions: Keys, scored: Profile, seen: Profile) -> tuple[list[str], list[str]]:
        """The id's columns among the predictions, and among the outcomes."""
        theirs = {column_key(column): column for column in seen.kinds}
        shared = {own: theirs[column_key(own)] for own in scored.kinds if column_key(own) in theirs}
        shared.pop(predictions["score"], None)
        unique = [own for own in shared if seen.tells_apart([shared[own]]) and own not in guess.times(scored)]
        likely = (
            guess.named(unique, guess.ID_WORDS)
            or guess.named(shared, guess.ID_WORDS)
            or unique
            or guess.named(scored.kinds, guess.ID_WORDS)
        )
        ids = self._ids("id", scored, [own for own in likely if own != predictions.get("model")])
        if "id" not in self.given and ids[0] in shared and not seen.tells_apart([shared[ids[0]]]):
            # A case that recurs is told apart by a second shared column, such as the month.
            ids += [own for own in shared if own not in ids and seen.tells_apart([shared[ids[0]], shared[own]])][:1]
        their_ids = [shared[own] for own in ids if own in shared]
        if len(their_ids) < len(ids) or "outcomes-id" in self.given:
            their_ids = self._ids("outcomes-id", seen, guess.named(seen.kinds, guess.ID_WORDS))
        return ids, their_ids

    def _label_and_time(self, outcomes: Keys, seen: Profile) -> None:
        """A table that has times may do without a label, as a list of events."""
        labels, label = guess.labels(seen, outcomes["id"]), None
        times = [each for each in guess.times(seen) if each not in outcomes["id"]]
        if labels or not times or "label" in self.given:
            sure = not times or any(guess.is_yes_or_no(seen, each) for each in labels)
            words = f"{guess.LABEL_WORDS}|status"
            label = self._column("label", "holds the outcome", seen, labels, words, optional=bool(times), sure=sure)
        if label:
            outcomes |= self._classes(outcomes, label)
        if times or "outcomes-time" in self.given:
            role = "says when the outcome became known"
            outcomes["time"] = self._column("outcomes-time", role, seen, times, "observed|known", optional=bool(label))
        if outcomes.get("time"):
            self._read(outcomes, "SELECT count(*) FROM rows", time=outcomes["time"])

    def _classes(self, table: Keys, label: str) -> Keys:
        commonest = f"GROUP BY label ORDER BY count(*) DESC, label LIMIT {MOST_LABEL_SPELLINGS}"
        values: dict[str, str] = {}
        for (spelling,) in self._read(table, f"SELECT label FROM rows {commonest}", label=label):
            if meaning_of(spelling or "") not in guess.NO_VALUE:
                values.setdefault(meaning_of(spelling), spelling)
        unlabelled = [values.pop(word) for word in guess.PENDING if word in values and len(values) > 2]
        keys: Keys = {"label": label, "unlabelled": unlabelled}
        if len(values) > guess.MOST_CATEGORIES:
            raise DataError(
                f'Column "{label}" has many values ({listing(values.values(), 6)}), but a label takes two. '
                "Name another column with --label. For classes or amounts, give --label none and then set `task`."
            )
        if "positive" in self.given or not set(values) <= {"0", "1", guess.NONE}:
            text = f'Which value of "{label}" does the score predict?'
            keys["positive"] = self._value(Question("positive", text), values)
        if "positive" in keys and len(set(values) - {guess.NONE}) > 1:
            self._value(Question("negative", "Which is its opposite? The rest will count as not yet known."), values)
            unlabelled += values.values()
        return keys

    def _value(self, question: Question, values: dict[str, str]) -> str:
        """Take the chosen one from `values`. While there is only one, the answer may be one that is still to come."""
        answer = self._answer(question._replace(choices=list(values.values())))
        if meaning_of(answer) not in values and len(values) > 1:
            raise ConfigError(f'--{question.option} "{answer}" is not a label. They are {listing(values.values())}.')
        return values.pop(meaning_of(answer), answer)

    def _place(self, side: str, table_option: str) -> Keys:
        keys = {"source": self.given[side], "table": self.given.get(table_option)}
        return keys | {
            key: self.given.get(key.replace("_", "-")) for key in ("date_format", "decimal", "encoding", "sheet")
        }

    def _look(self, table: Keys, table_option: str) -> Profile:
        source = self._open(table, Columns("the options"))
        if isinstance(source, SlicedTable) and not table["table"]:
            names = list({sql: known for known, sql in reversed(source.tables().items())}.values())[::-1]
            if not names:
                raise DataError(f"{source.where} has no tables. Name another database.")
            question = Question(table_option, f"Which table of {source.where}?", names)
            table["table"] = names[0] if len(names) == 1 else self.ask(question)
        return self._settling(
            table, lambda: profile(self._open(table, Columns("the options")), self.engine, "the config")
        )

    def _read(self, table: Keys, query: str, **wanted: Any) -> list[tuple[Any, ...]]:
        """Query the whole table as a run would read it, which shows what its config must settle."""

        def attempt() -> list[tuple[Any, ...]]:
            columns = Columns("the config", **wanted)
            reader = Reader(self._open(table, columns), columns, self.engine)
            with reader.explaining():
                rows = reader.select(list(reader.versions))
                return self.engine.rows(f"WITH rows AS ({rows}) {query}")

        return self._settling(table, attempt)

    def _open(self, table: Keys, columns: Columns) -> Source:
        keys = {key: value for key, value in table.items() if key in SourceConfig.model_fields and value}
        return open_source(validated(SourceConfig, keys, "The options"), columns, Path.cwd(), self.engine)

    def _settling[Result](self, table: Keys, attempt: Callable[[], Result]) -> Result:
        while True:
            try:
                return attempt()
            except Unsettled as error:
                if not error.choices or table.get(error.key):
                    raise
                cause = re.split(r"\. Set ", str(error))[0]
                table[error.key] = self.ask(
                    Question(error.key.replace("_", "-"), f"{cause}. Which is it?", error.choices)
                )

    def _answer(self, question: Question) -> str:
        return self.given.get(question.option) or self.ask(question)

    def _column(
        self,
        option: str,
        role: str,
        table: Profile,
        likely: list[str],
        words: str,
        *,
        optional: bool = False,
        sure: bool = True,
    ) -> str:
        """The one likely column, or the one whose name has `words`. Unless `sure`, only a name tells. "" is none."""
        named = guess.named(likely, words)
        best = [each for each in named if column_key(each) == option] or named or (likely if sure else [])
        if len(best) == 1 and option not in self.given:
            return best[0]
        choices = [*(likely or table.kinds), *([NO_COLUMN] if optional else [])]
        answer = self._answer(Question(option, f"Which column of {table.where} {role}?", choices))
        return "" if optional and answer == NO_COLUMN else _find(answer, table, option)

    def _ids(self, option: str, table: Profile, likely: list[str]) -> list[str]:
        if len(likely) == 1 and option not in self.given:
            return likely
        text = f"Which column of {table.where} identifies a case? Put commas between several."
        answer = self._answer(Question(option, text, likely or list(table.kinds)))
        return [_find(each, table, option) for each in ([answer] if answer in table.kinds else answer.split(","))]


def _find(column: str, table: Profile, option: str) -> str:
    try:
        return find_column(column, table.kinds, table.where, f"--{option}")
    except DataError as error:
        raise ConfigError(str(error)) from None


def _scored_again(table: Profile, keys: Keys) -> bool:
    return not table.tells_apart([*keys["id"], *filter(None, [keys.get("model")])])


def _monitor_name(proposal: Proposal) -> str:
    names = (column_key(proposal.outcomes.get(key, ""))[:80] for key in ("label", "positive"))
    return next((name for name in names if not re.fullmatch(_PLAIN_NAMES, name)), "model")
