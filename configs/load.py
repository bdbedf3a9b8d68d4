"""Read scorewatch.toml, and explain what is wrong with it."""

import json
import re
import tomllib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from scorewatch.configs.errors import ConfigError, suggest
from scorewatch.configs.schema import Config
from scorewatch.configs.text import encoding_of

_TOML_SLIPS = {
    "[\u201c\u201d\u201e\u2018\u2019]": 'That line has curly quotes. Type straight ones: ".',
    "[\xa0\u200b\u202f\u3000]": "That line has a no-break or invisible space. Type a plain one.",
    r'".*\\': "A backslash is an escape between double quotes. Write paths with / or between single quotes.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
}


def load_config(path: str | PathLike[str]) -> Config:
    try:
        text = Path(path).read_text(encoding=encoding_of(Path(path).read_bytes()) or "utf-8")
        document = tomllib.loads(text.removeprefix("\ufeff"))
    except OSError as error:
        raise ConfigError(
            f"{path}: cannot open the config ({error.strerror}). "
            "Name it with --config, or write one with `scorewatch init`."
        ) from None
    except UnicodeError:
        raise ConfigError(f"{path}: the config is not text. Save it as plain text, in UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}. {_toml_advice(text, error)}") from None
    return validated(Config, document, path).located_at(Path(path))


def validated[Model: BaseModel](model: type[Model], document: object, where: object) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise ConfigError("\n".join(f"{where}: {line}" for line in explain(error, model))) from None


def json_schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Config.model_json_schema() | {"title": "scorewatch.toml"}, indent=2)


def _toml_advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    for pattern, advice in _TOML_SLIPS.items():
        if re.search(pattern, line):
            return advice
    return "Mend that line; text needs quotes."


def explain(error: ValidationError, root: type[BaseModel]) -> list[str]:
    problems = error.errors()
    # A misspelt key also shows as a missing one, which would only distract.
    misspelt_in = {problem["loc"][:-1] for problem in problems if problem["type"] == "extra_forbidden"}
    return [
        _describe(problem, root)
        for problem in problems
        if not (problem["type"] == "missing" and problem["loc"][:-1] in misspelt_in)
    ]


def _describe(problem: ErrorDetails, root: type[BaseModel]) -> str:
    keys = [key for key in problem["loc"] if isinstance(key, str) and not key.startswith(("<", "["))]
    section = f"[{'.'.join(keys[:-1])}]" if keys[:-1] else "the top level"
    if problem["type"] == "extra_forbidden":
        return f'unknown key "{keys[-1]}" in {section}. {suggest(keys[-1], _known_keys(root, keys[:-1]), "keys here")}'
    if problem["type"] == "missing":
        return f'{section} needs the key "{keys[-1]}". Add it.'
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if problem["type"] in ("model_type", "dict_type"):
        reason = "it should be a table of keys"
    showable = isinstance(problem["input"], str | int | float) and "notify" not in keys
    value = f" = {problem['input']!r}" if showable else ""
    return f"{'.'.join(keys)}{value}: {reason}." if keys else f"{reason}."


def _known_keys(model: type[BaseModel], keys: list[str]) -> list[str]:
    for key in keys:
        if key in model.model_fields:
            model = next(_models_in(model.model_fields[key].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
