"""The commands that read history."""

from typing import Annotated

import typer

import scorewatch
from scorewatch.cli.options import (
    DEFAULT_CONFIG,
    OPEN_ALERTS_EXIT_CODE,
    AsOfOption,
    ConfigOption,
    FailOnAlertOption,
    Format,
    FormatOption,
)


def status(
    config: ConfigOption = DEFAULT_CONFIG,
    as_of: AsOfOption = None,
    fail_on_alert: FailOnAlertOption = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show each model's freshness, labels and open alerts.

    Example: scorewatch status --format json
    """
    from scorewatch.cli.rows import print_rows

    rows = scorewatch.status(config, as_of=as_of)
    print_rows(rows, form)
    if fail_on_alert and rows["open_alerts"].sum():
        raise typer.Exit(OPEN_ALERTS_EXIT_CODE)


def sql(
    query: Annotated[str, typer.Argument(help="A DuckDB query. Each table of history is a view.")],
    config: ConfigOption = DEFAULT_CONFIG,
    form: FormatOption = Format.TABLE,
) -> None:
    """Query history, read-only.

    Example: scorewatch sql "select model, date, auc from metrics where segment = 'all' order by all"
    """
    from scorewatch.cli.rows import print_rows

    print_rows(scorewatch.sql(query, config), form)
