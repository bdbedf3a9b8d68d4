"""The kinds of value that a config holds."""

import re
from typing import Annotated, Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from scorewatch.configs.descriptions import describe

Grain = Literal["day", "week", "month"]
Task = Literal["binary", "multiclass", "regression", "survival"]
GRAINS: tuple[Grain, ...] = ("day", "week", "month")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=describe, defer_build=True)


class Span(NamedTuple):
    """A calendar length: months are added first, then days."""

    months: int = 0
    days: int = 0


_UNITS = {"day": Span(days=1), "week": Span(days=7), "month": Span(months=1), "year": Span(months=12)}


def _span(value: object) -> Span:
    match = re.fullmatch(r"\s*(\d{1,4})\s*(day|week|month|year)s?\s*", str(value).lower())
    if not match:
        raise ValueError('write a whole number of days, weeks, months or years, such as "30 days"')
    return Span(*(int(match[1]) * length for length in _UNITS[match[2]]))


def _zone(name: str) -> str:
    if name.startswith(("localtime", "posix", "right/")):  # files that some hosts keep beside the zones
        raise ValueError('name the zone itself, such as "Europe/Paris", so that days do not depend on the host')
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError('this is not a time zone; use a name such as "UTC" or "America/New_York"') from None
    return name


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _label_text(value: object) -> object:
    return str(value) if isinstance(value, bool | int | float) else value


def distinct(values: list[object]) -> list[object]:
    return list(dict.fromkeys(values))


Duration = Annotated[Span, BeforeValidator(_span, json_schema_input_type=str)]
Zone = Annotated[str, AfterValidator(_zone)]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[
    list[Name], BeforeValidator(_listed, json_schema_input_type=str | list[str]), AfterValidator(distinct)
]
Label = Annotated[str, BeforeValidator(_label_text, json_schema_input_type=str | bool | float)]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
