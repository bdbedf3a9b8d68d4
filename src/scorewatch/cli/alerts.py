"""The command that lists incidents."""

import logging
from typing import Annotated

import typer

import scorewatch
from scorewatch.cli.console import printable
from scorewatch.cli.options import (
    DEFAULT_CONFIG,
    OPEN_ALERTS_EXIT_CODE,
    ConfigOption,
    FailOnAlertOption,
    Format,
    FormatOption,
)

log = logging.getLogger(__name__)


def alerts(
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: Annotated[list[str] | None, typer.Option(help="Only this monitor. May be repeated.")] = None,
    open_only: Annotated[bool, typer.Option("--open", help="Only the incidents that are still open.")] = False,
    test: Annotated[bool, typer.Option("--test", help="Send a trial message to each target instead.")] = False,
    fail_on_alert: FailOnAlertOption = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """List incidents, and explain the open ones.

    Example: scorewatch alerts --open --fail-on-alert
    """
    if test:
        from scorewatch.configs.load import load_config
        from scorewatch.flows.notify import send_trial

        count = send_trial(load_config(config))
        print(f"Sent a test message to {count} target{'' if count == 1 else 's'}.")
        return

    from scorewatch.cli.rows import print_rows

    rows = scorewatch.alerts(config, monitor=monitor or (), open_only=open_only)
    still_open = rows.filter(rows["closed"].is_null())
    if form != Format.TABLE:
        print_rows(rows, form)
    elif rows.is_empty():
        log.info("There are no %salerts.", "open " if open_only else "")
    else:
        print_rows(rows.drop("detected_at", "message"), form)
        for message in still_open["message"]:
            print(f"\n{printable(message)}")
    if fail_on_alert and len(still_open):
        raise typer.Exit(OPEN_ALERTS_EXIT_CODE)
