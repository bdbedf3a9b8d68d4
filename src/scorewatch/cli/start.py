"""The commands for getting started."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
