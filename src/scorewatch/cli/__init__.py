"""The command line. Commands import the library only when they run, which keeps --help quick."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from scorewatch import __version__
from scorewatch.cli import alerts, check, config, demo, evaluate, history, report, runs
from scorewatch.cli.console import printable, set_up_logging
from scorewatch.configs.errors import ScorewatchError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    config.init,
    check.check,
    config.schema,
    runs.run,
    runs.backfill,
    runs.serve,
    history.status,
    alerts.alerts,
    history.sql,
    report.report,
    evaluate.evaluate,
]
for command in COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"scorewatch {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Exact, quiet and fast batch monitoring for scoring models.

    Start with: scorewatch demo
    """


def main() -> None:
    set_up_logging()
    # NumPy does no linear algebra here, and starting those threads takes time from real work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every package's metadata
    # With one arena Polars' threads reuse each other's memory, and fresh memory is slow to touch.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:5000")
    # Importing makes many objects and no garbage. Looking for some, also at exit, is a tenth of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        app()
    except ScorewatchError as error:
        if os.environ.get("SCOREWATCH_DEBUG"):
            raise
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
