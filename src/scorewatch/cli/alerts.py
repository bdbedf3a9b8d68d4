"""The command that lists incidents."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
