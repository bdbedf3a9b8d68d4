"""What each config key means, from the docstring under its field.

Pydantic can collect these as it defines a model, but reading the source then adds to the start of every command.
"""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        [definition] = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[key] = inspect.cleandoc(text)
    return found


def describe(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Add them to a model's JSON Schema."""
    for key, text in descriptions(model).items():
        schema["properties"][key]["description"] = text
