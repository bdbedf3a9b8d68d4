"""Show that long work is moving: a bar on a terminal, and otherwise a log line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 2.0


class Bar:
    def __init__(self, title: str, display: Progress | None) -> None:
        self._title, self._display, self._done = title, display, 0
        self._total: Callable[[], int] = lambda: 0
        self._next_line, self._pause = time.monotonic() + SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_LINES
        if display:
            self._task = display.add_task(title, total=None)

    def expect(self, rows: Callable[[], int]) -> None:
        """Say how to count the rows to come. They are counted only if progress is shown."""
        self._total = cache(rows)

    def advance(self, rows: int) -> None:
        self._done += rows
        if self._display:
            self._display.update(self._task, completed=self._done, total=max(self._total(), self._done))
        elif time.monotonic() > self._next_line:
            log.info("%s, %s of %s rows", self._title, f"{self._done:,}", f"{max(self._total(), self._done):,}")
            self._pause = min(2 * self._pause, 60)
            self._next_line = time.monotonic() + self._pause


@contextmanager
def working(title: str) -> Iterator[Bar]:
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield Bar(title, None)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        yield Bar(title, display)
