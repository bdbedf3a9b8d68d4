"""The command that tries a config and its sources."""

from typing import TYPE_CHECKING

from scorewatch.cli.console import printable
from scorewatch.cli.options import DEFAULT_CONFIG, AsOfOption, ConfigOption, Format, FormatOption
from scorewatch.configs.errors import ScorewatchError
from scorewatch.configs.secrets import mask

if TYPE_CHECKING:
    from scorewatch.flows.check import Findings


def check(config: ConfigOption = DEFAULT_CONFIG, as_of: AsOfOption = None, form: FormatOption = Format.TABLE) -> None:
    """Try the config and the sources. Writes nothing.

    Example: scorewatch check
    """
    import polars as pl

    from scorewatch import api
    from scorewatch.cli.rows import print_rows
    from scorewatch.configs.load import load_config
    from scorewatch.flows import check as checking

    loaded, rows, failures = load_config(config), [], []
    day = api.as_of_day(loaded, as_of)
    for monitor in loaded.monitors:
        try:
            found = checking.check(loaded, monitor, day)
        except ScorewatchError as error:
            failures.append((monitor, error))
            continue
        if form == Format.TABLE:
            print(_described(found))
        words = {"labels": ", ".join(found.labels), "notes": " ".join(found.notes)}
        rows.append(
            found.models.select(
                pl.lit(monitor).alias("monitor"), pl.all(), **{key: pl.lit(text) for key, text in words.items()}
            )
        )
    if rows and form != Format.TABLE:
        print_rows(pl.concat(rows, how="diagonal"), form)
    if failures:
        failed = ScorewatchError("\n".join(f"{monitor}: {error}" for monitor, error in failures))
        failed.exit_code = max(error.exit_code for _, error in failures)
        raise failed


def _described(found: Findings) -> str:
    import polars as pl

    from scorewatch.cli.rows import table

    rates = pl.Series("join_rate", [None if rate is None else f"{rate:.1%}" for rate in found.models["join_rate"]])
    models = found.models.with_columns(rates)
    models = pl.DataFrame([column for column in models if column.count()])
    facts = [*found.sources, *([f"labels: {', '.join(found.labels)}"] if found.labels else [])]
    lines = [found.monitor, *(f"  {fact}" for fact in facts), "", table(models), ""]
    return printable(
        mask("\n".join([*lines, *([f"Note: {note}" for note in found.notes] or ["Nothing looks wrong."]), ""]))
    )
