"""The commands that write history."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what would be computed and why. Write nothing.")]


def run(
    config: ConfigOption = DEFAULT_CONFIG,
    as_of: AsOfOption = None,
    dry_run: DryRunOption = False,
    fail_on_alert: FailOnAlertOption = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """The nightly job: update history, judge and notify.

    Example: scorewatch run
    """
    if dry_run:
        _dry_run(lambda: scorewatch.plan(config, as_of=as_of), form)
    else:
        _print_results(lambda: scorewatch.run(config, as_of=as_of), form, fail_on_alert)


def backfill(
    start: Annotated[str, typer.Option(metavar="DATE", help="The first day.")],
    end: Annotated[str, typer.Option(metavar="DATE", help="The last day.")],
    config: ConfigOption = DEFAULT_CONFIG,
    monitor: Annotated[list[str] | None, typer.Option(help="Only this monitor. May be repeated.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Only this model. May be repeated.")] = None,
    as_of: AsOfOption = None,
    dry_run: DryRunOption = False,
    restate: Annotated[
        bool, typer.Option("--restate", help="Compute it all again, and overwrite frozen days.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Measure on N Dask processes of this machine.")
    ] = None,
    fail_on_alert: FailOnAlertOption = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compute a range of days. Stores alerts and sends none.

    Example: scorewatch backfill --start 2026-01-01 --end 2026-03-31
    """

    def call[Result](function: Callable[..., Result], **more: object) -> Result:
        return function(
            config, start=start, end=end, as_of=as_of, monitor=monitor or (), model=model or (), restate=restate, **more
        )

    if dry_run:
        _dry_run(lambda: call(scorewatch.plan), form)
    else:
        _print_results(lambda: call(scorewatch.backfill, workers=workers), form, fail_on_alert)


def serve(
    config: ConfigOption = DEFAULT_CONFIG,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port for a server of its own.")] = None,
) -> None:
    """Run the config's schedule under Prefect.

    It uses the configured Prefect server, or else starts one on loopback.

    Example: scorewatch serve
    """
    from scorewatch.configs.load import load_config
    from scorewatch.flows import serve as serving

    serving.serve(load_config(config), port)


def _dry_run(plan: Callable[[], pl.DataFrame], form: Format) -> None:
    try:
        _print_plan(plan(), form)
    except scorewatch.RunFailed as failure:
        if failure.planned is not None and len(failure.planned):
            _print_plan(failure.planned, form)
        raise


def _print_plan(planned: pl.DataFrame, form: Format) -> None:
    import polars as pl

    from scorewatch.cli.rows import print_rows

    if planned.is_empty():
        log.info("History is up to date: there is nothing to compute.")
    if form == Format.TABLE:
        if planned.is_empty():
            return
        # A person wants ranges. CSV and JSON list every period.
        alike = ["monitor", "model", "grain", "reason"]
        gap = pl.col("date").diff() > pl.duration(
            days=pl.col("grain").replace_strict({"day": 1, "week": 7, "month": 31})
        )
        stretches = planned.sort(*alike, "date").with_columns(stretch=gap.fill_null(True).cum_sum())
        planned = (
            stretches.group_by(*alike, "stretch", maintain_order=True)
            .agg(first=pl.col("date").min(), last=pl.col("date").max(), periods=pl.len(), rows=pl.col("rows").sum())
            .select(*alike[:3], "first", "last", "periods", "rows", "reason")
            .sort(*alike[:3], "first")
        )
    print_rows(planned, form)


def _print_results(work: Callable[[], list[scorewatch.MonitorResult]], form: Format, fail_on_alert: bool) -> None:
    import polars as pl

    from scorewatch.cli.rows import print_rows

    def show(results: list[scorewatch.MonitorResult]) -> None:
        rows = [
            (
                each.monitor,
                each.rows,
                each.windows,
                each.frozen_days,
                each.open_alerts,
                "failed" if each.error else "ok",
            )
            for each in results
        ]
        if any(each.error is None for each in results):
            names = ["monitor", "rows_read", "windows_written", "frozen_days", "open_alerts", "result"]
            print_rows(pl.DataFrame(rows, schema=names, orient="row"), form)

    try:
        results = work()
    except scorewatch.RunFailed as failure:
        show(failure.results)
        raise
    show(results)
    if fail_on_alert and any(result.open_alerts for result in results):
        raise typer.Exit(OPEN_ALERTS_EXIT_CODE)
