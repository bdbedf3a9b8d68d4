"""The command for one-off figures."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from scorewatch.cli.options import Format, FormatOption


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning)


def evaluate(
    file: Annotated[str, typer.Argument(help="A file, glob, folder or URL.")],
    score: Annotated[
        list[str], _column("The scores. Repeat it to test others against the first, or as CLASS=COLUMN for multiclass.")
    ],
    label: Annotated[str, _column("The labels, or for survival the events.")],
    task: Annotated[str, typer.Option(help="binary, multiclass, regression or survival.")] = "binary",
    positive: Annotated[str | None, typer.Option(help="The label that the score predicts.")] = None,
    unlabelled: Annotated[list[str] | None, typer.Option(help="A label that means not yet known.")] = None,
    duration: Annotated[str | None, _column("For survival, the time to the event or to censoring.")] = None,
    threshold: Annotated[list[float] | None, typer.Option(help="Flag scores above this. May be repeated.")] = None,
    top: Annotated[list[float] | None, typer.Option(help="Flag this share of the rows. May be repeated.")] = None,
    decision: Annotated[str | None, typer.Option(metavar="SQL", help="The rows that were really flagged.")] = None,
    by: Annotated[list[str] | None, _column("Measure each group on its own.")] = None,
    weight: Annotated[str | None, _column("How many identical rows each row stands for.")] = None,
    sample_weight: Annotated[str | None, _column("Weights for the ratios. Counts stay row counts.")] = None,
    bin_width: Annotated[
        float | None, typer.Option(help="Round scores down before counting pairs, as SAS did.")
    ] = None,
    lower_is_positive: Annotated[bool, typer.Option("--lower-is-positive", help="Low scores mean positive.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Try a range of thresholds, and find the best F1.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    table: Annotated[str | None, typer.Option(help="A database's table.")] = None,
    query: Annotated[str | None, typer.Option(help="A SELECT. Files are the table `source`.")] = None,
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, where the file cannot tell.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="What separates cells, if unusual.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding, if unusual.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure one file, with no config.

    Example: scorewatch evaluate scored.csv --score p --label churned --threshold 0.3
    """
    from scorewatch.cli.evaluate_text import describe, describe_sweep
    from scorewatch.cli.rows import print_rows
    from scorewatch.evaluation import write_report
    from scorewatch.evaluation.question import Question
    from scorewatch.evaluation.reading import prepare
    from scorewatch.evaluation.rows import figures

    per_class = task == "multiclass" and len(score) > 1
    question = Question(
        {each.partition("=")[0]: each.split("=", 1)[-1] for each in score} if per_class else score,
        label,
        task,
        positive,
        unlabelled or (),
        duration,
        threshold or (),
        top or (),
        decision,
        by or (),
        weight,
        sample_weight,
        bin_width,
        not lower_is_positive,
        {
            "table": table,
            "query": query,
            "sheet": sheet,
            "decimal": decimal,
            "delimiter": delimiter,
            "encoding": encoding,
        },
    )
    prepared = prepare(file, question)
    if report:
        write_report(prepared, file, report)
        logging.getLogger(__name__).info("Wrote the report to %s", report)
    if form != Format.TABLE:
        print_rows(figures(prepared, sweep=sweep), form)
        return
    print(describe(figures(prepared), prepared.scoring, has_decision=bool(decision)))
    if sweep:
        print(f"\n{describe_sweep(figures(prepared, sweep=True), prepared.scoring)}")
