"""Errors that a user can mend. Each message says where, what and how."""

from collections.abc import Iterable
from difflib import get_close_matches

from scorewatch.configs.secrets import mask


class ScorewatchError(Exception):
    """Work failed."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


class ConfigError(ScorewatchError):
    """Bad usage or a bad config."""

    exit_code = 2


class DataError(ScorewatchError):
    """A source is missing, or holds something that cannot be measured."""


class TransientError(DataError):
    """A source failed in a way that may pass, so the work is tried again."""


class HistoryError(ScorewatchError):
    """History cannot be read or written."""


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [f'"{value}"' for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggest(name: str, known: Iterable[str], kind: str) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    nearest = get_close_matches(name, names, n=1)
    if nearest:
        return f'Did you mean "{nearest[0]}"?'
    return f"The {kind} are {listing(names, 30)}." if names else f"There are no {kind}."
