"""The command for one-off figures."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.options import Format, FormatOption


def evaluate(
    file: Annotated[str, typer.Argument(help="A file, glob or folder.")],
    score: Annotated[str, typer.Option(metavar="COLUMN", help="The column of scores.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column of labels.")],
    positive: Annotated[str | None, typer.Option(help="The label that the score predicts.")] = None,
    unlabelled: Annotated[list[str] | None, typer.Option(help="A label that means not yet known.")] = None,
    threshold: Annotated[list[float] | None, typer.Option(help="Flag scores above this. May be repeated.")] = None,
    top: Annotated[list[float] | None, typer.Option(help="Flag this share of the rows. May be repeated.")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Measure each group on its own.")] = None,
    lower_is_positive: Annotated[bool, typer.Option("--lower-is-positive", help="Low scores mean positive.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Try a range of thresholds, and find the best F1.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure one file, with no config.

    Example: scorewatch evaluate scored.csv --score p --label churned --threshold 0.3
    """
    from scorewatch import evaluation
    from scorewatch.cli.association import describe, describe_sweep
    from scorewatch.cli.rows import print_rows

    prepared = evaluation.prepare(
        file, score, label, positive, unlabelled or (), threshold or (), top or (), by or (), not lower_is_positive
    )
    if report:
        evaluation.write_report(prepared, file, report)
        logging.getLogger(__name__).info("Wrote the report to %s", report)
    if form != Format.TABLE:
        print_rows(evaluation.figures(prepared, sweep=sweep), form)
        return
    print(describe(evaluation.figures(prepared), prepared.scoring))
    if sweep:
        print(f"\n{describe_sweep(evaluation.figures(prepared, sweep=True), prepared.scoring)}")
