"""The command that writes the report."""

from pathlib import Path
from typing import Annotated

import typer

import scorewatch
from scorewatch.cli.options import DEFAULT_CONFIG, AsOfOption, ConfigOption


def report(
    config: ConfigOption = DEFAULT_CONFIG,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it. By default report.html in history.")
    ] = None,
    as_of: AsOfOption = None,
    full: Annotated[bool, typer.Option("--full", help="Keep every window, however large the file gets.")] = False,
) -> None:
    """Write one HTML file that opens offline, and print its path.

    Example: scorewatch report --out march.html
    """
    print(scorewatch.report(config, out=out, as_of=as_of, full=full))
