"""The commands that help to write a config."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.console import printable
from scorewatch.cli.options import DEFAULT_CONFIG, ConfigOption
from scorewatch.configs.errors import ConfigError, listing
from scorewatch.configs.secrets import mask

if TYPE_CHECKING:
    from scorewatch.flows.propose import Question


def _text(metavar: str, meaning: str) -> object:
    return typer.Option(metavar=metavar, help=meaning)


def init(
    context: typer.Context,
    predictions: Annotated[str, _text("SOURCE", "A file, glob, folder or URL.")],
    outcomes: Annotated[str | None, _text("SOURCE", "Where the outcomes are, if not beside the predictions.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    name: Annotated[str | None, _text("NAME", "The monitor's name.")] = None,
    timezone: Annotated[str | None, _text("ZONE", "Where days begin. UTC by default.")] = None,
    table: Annotated[str | None, _text("NAME", "The predictions' table in a database.")] = None,
    id: Annotated[str | None, _text("COLUMNS", "What identifies a case, with commas between several.")] = None,
    time: Annotated[str | None, _text("COLUMN", "When a prediction was made.")] = None,
    score: Annotated[str | None, _text("COLUMN", "The model's score.")] = None,
    model: Annotated[str | None, _text("COLUMN", "The model's name, or none.")] = None,
    label: Annotated[str | None, _text("COLUMN", "The outcome, or none.")] = None,
    positive: Annotated[str | None, _text("VALUE", "The label that the score predicts.")] = None,
    negative: Annotated[str | None, _text("VALUE", "Its opposite, if the label has more values.")] = None,
    horizon: Annotated[str | None, _text("LENGTH", "How long an outcome belongs to a prediction.")] = None,
    outcomes_table: Annotated[str | None, _text("NAME", "The outcomes' table in a database.")] = None,
    outcomes_id: Annotated[str | None, _text("COLUMNS", "The outcomes' id, if it has another name.")] = None,
    outcomes_time: Annotated[str | None, _text("COLUMN", "When an outcome became known, or none.")] = None,
    date_format: Annotated[str | None, _text("FORMAT", 'Such as "day first", if the dates do not tell.')] = None,
    decimal: Annotated[str | None, _text("MARK", "The decimal mark, if the numbers do not tell.")] = None,
    encoding: Annotated[str | None, _text("NAME", "If not UTF-8, UTF-16 or Windows-1252.")] = None,
    sheet: Annotated[str | None, _text("NAME", "The worksheet.")] = None,
) -> None:
    """Look at your tables and write a config.

    It asks only about what it cannot tell, and each question has an option that answers it beforehand.

    Example: scorewatch init --predictions scores.csv --outcomes churn.csv
    """
    from scorewatch.first_config import write_config

    given = {key.replace("_", "-"): value for key, value in context.params.items() if isinstance(value, str) and value}
    proposal = write_config(config, given, _ask)
    for side, keys in (("predictions", proposal.predictions), ("outcomes", proposal.outcomes)):
        chosen = [
            f"{key} {listing(value if isinstance(value, list) else [value])}" for key, value in keys.items() if value
        ]
        print(printable(f"{side}: {', '.join(chosen) or 'none'}"))
    print(f"Wrote {config}. Next: scorewatch check" + ("" if config == DEFAULT_CONFIG else f" --config {config}"))


def _ask(question: Question) -> str:
    choices = question.choices
    lines = [question.text, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1))]
    print(printable(mask("\n".join(lines))), file=sys.stderr)
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            print(file=sys.stderr)
            raise ConfigError(
                f"That question got no answer, so nothing is written. Answer it with --{question.option}."
            )
        answer = line.strip()
        if answer not in choices and answer.isdecimal() and 0 < int(answer) <= len(choices):
            return choices[int(answer) - 1]
        if answer:
            return answer


def schema() -> None:
    """Print the config's JSON Schema, for editors.

    Example: scorewatch schema > scorewatch.schema.json
    """
    from scorewatch.configs.load import json_schema

    print(json_schema())
