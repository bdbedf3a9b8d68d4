"""Give types to the untyped columns that a user's SQL computes with, so that `amount > 100` works on CSV."""

import json
from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import Any

from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine, literal, literals, name
from scorewatch.warehouse.sources.base import Scan, column_key
from scorewatch.warehouse.sources.cells import Cells, Steps, trimmed
from scorewatch.warehouse.sources.conventions import Conventions
from scorewatch.warehouse.sources.numbers import is_number, read_number
from scorewatch.warehouse.sources.times import Form, is_time, read_time

_TRUE, _FALSE = ("true", "yes", "t", "y"), ("false", "no", "f", "n")


class Use(Enum):
    WITH_TEXT = auto()
    WITH_NUMBER = auto()
    OTHER = auto()


def infer(scan: Scan, query: str, conventions: Conventions, names: Collection[str] = ()) -> dict[str, str]:
    """The kind of each such column. Those in `names` name things, and take only a type that keeps their spelling."""
    if not scan.untyped:
        return {}
    uses, name_keys = _uses(query, conventions.engine), set(map(column_key, names))
    seen = _kinds_seen(scan, [column for column in scan.untyped if column.casefold() in uses], conventions)
    kinds = {column: _choose(seen[column], uses[column.casefold()], column_key(column) in name_keys) for column in seen}
    return {column: kind for column, kind in kinds.items() if kind}


def holding_numbers(scan: Scan, wanted: Collection[str], conventions: Conventions) -> list[str]:
    """Those of the wanted untyped columns that hold nothing but numbers and missing values."""
    keys = set(map(column_key, wanted))
    seen = _kinds_seen(scan, [column for column in scan.untyped if column_key(column) in keys], conventions)
    return [column for column, kinds in seen.items() if kinds <= {"integer", "number", "missing"}]


def with_types(steps: Steps, kinds: dict[str, str], spelling: Spelling) -> str:
    """The rows of `steps` with those columns converted."""
    converted = [f"{_convert(column, kind, steps, spelling)} AS {name(column)}" for column, kind in kinds.items()]
    return f"SELECT * REPLACE ({', '.join(converted)}) FROM ({steps.rows})" if kinds else steps.rows


def evaluate(expression: str, kinds: dict[str, str], spelling: Spelling, steps: Steps) -> str:
    """An expression over the converted columns. The rows of `steps` keep them as text."""
    if not kinds:
        return expression
    texts = [f"{steps.add(name(column))} AS {name(column)}" for column in kinds]
    steps.rows = with_types(steps, kinds, spelling)
    value = steps.add(expression)
    steps.rows = f"SELECT * REPLACE ({', '.join(texts)}) FROM ({steps.rows})"
    return value


def _kinds_seen(scan: Scan, columns: list[str], conventions: Conventions) -> dict[str, set[str]]:
    if not columns:
        return {}
    seen = ", ".join(f"list(DISTINCT {kind_of(Cells(column, name(column)))})" for column in columns)
    [found] = conventions.rows(scan, lambda rows: f"SELECT {seen} FROM ({rows.sql})")
    return {column: set(filter(None, kinds or ())) for column, kinds in zip(columns, found, strict=True)}


def kind_of(cells: Cells) -> str:
    """SQL for what a value looks like."""
    text = trimmed(cells.sql)
    return rf"""CASE WHEN {cells.sql} IS NULL THEN NULL
        WHEN regexp_full_match({cells.sql}, ' *-?(0|[1-9]\d{{0,17}}) *') THEN 'integer'
        WHEN regexp_full_match({cells.sql}, '-?(0|[1-9]\d*)\.\d+|-?[iI]nf') THEN 'number'
        WHEN {cells.are_missing} THEN 'missing'
        WHEN regexp_matches({text}, '^(0\d|\d{{19,}}$)') AND NOT {is_time(text)} THEN 'text'
        WHEN {is_number(text)} THEN 'number'
        WHEN lower({text}) IN ({literals(_TRUE + _FALSE)}) THEN 'boolean'
        WHEN {is_time(text)} THEN CASE WHEN NOT contains({text}, ':') THEN 'date'
            WHEN regexp_matches({text}, ':[\d.]+ ?(Z|UTC|GMT|[+-]\d)') THEN 'instant' ELSE 'timestamp' END
        ELSE 'text' END"""


def _choose(seen: set[str], uses: set[Use], is_name: bool) -> str | None:
    values = seen - {"missing"}
    if is_name:
        return "integer" if seen == {"integer"} and Use.WITH_TEXT not in uses else None
    if values and (values <= {"date", "timestamp"} or values == {"instant"}):
        return max(values)
    if Use.WITH_TEXT in uses and not (Use.WITH_NUMBER in uses and values <= {"integer", "number"}):
        return None
    if values in ({"integer"}, {"boolean"}):
        return values.pop()
    if Use.WITH_NUMBER in uses or (values and values <= {"integer", "number"}):
        return "number"
    return None if values else "null"


def _convert(column: str, kind: str, steps: Steps, spelling: Spelling) -> str:
    cells = Cells(column, name(column))
    if kind == "integer":
        return f"try_cast({cells.sql} AS BIGINT)"
    if kind == "number":
        return f"nullif({read_number(cells, steps, spelling.decimal)}, 'NaN'::DOUBLE)"
    if kind == "boolean":
        return f"CASE WHEN NOT {cells.are_missing} THEN lower({trimmed(cells.sql)}) IN ({literals(_TRUE)}) END"
    if kind == "null":
        return "NULL"
    time = read_time(cells, steps, spelling.date_format)
    if kind == "instant":
        return (
            f"CASE WHEN {time.form} = {Form.INSTANT:d} THEN to_timestamp(0) + to_microseconds(epoch_us({time.at})) END"
        )
    return f"{time.at}::{kind.upper()}"


def _uses(query: str, engine: Engine) -> dict[str, set[Use]]:
    """How a query uses each name, other than by passing it on."""
    [(tree,)] = engine.rows(f"SELECT json_serialize_sql({literal(query)})")
    uses: dict[str, set[Use]] = {}
    aliases = []
    for node, parent in _nodes(json.loads(tree), {}):
        if node["class"] != "COLUMN_REF":
            continue
        column = node["column_names"][-1].casefold()
        if parent:
            uses.setdefault(column, set()).add(_use(parent))
        elif node["alias"]:
            aliases.append((column, node["alias"].casefold()))
    for column, alias in aliases:
        if alias in uses:
            uses.setdefault(column, set()).update(uses[alias])
    return uses


def _use(expression: dict[str, Any]) -> Use:
    beside = {
        node.get("literal", {}).get("kind")
        for node, parent in _nodes(expression, {})
        if parent is expression and node["class"] == "CONSTANT"
    }
    compares = expression["class"] in ("COMPARISON", "BETWEEN", "OPERATOR") or expression.get("is_operator")
    if "STRING" in beside or expression.get("function_name") in ("lower", "upper", "left", "right", "substr", "length"):
        return Use.WITH_TEXT
    return Use.WITH_NUMBER if compares and beside & {"INTEGER", "NUMERIC"} else Use.OTHER


def _nodes(tree: object, parent: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each expression in a parsed query, with the one that holds it. Those in a select list have none."""
    if isinstance(tree, list):
        for item in tree:
            yield from _nodes(item, parent)
    elif isinstance(tree, dict):
        if "class" in tree:
            yield tree, parent
        for key, value in tree.items():
            clause = {} if key in ("select_list", "group_expressions") else {"class": "CLAUSE"}
            yield from _nodes(value, tree if "class" in tree else clause if "select_list" in tree else parent)
