"""The command that shows the product on synthetic data."""

import datetime as dt
import shlex
from pathlib import Path
from typing import Annotated

import typer


def demo(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("scorewatch-demo")) -> None:
    """Write a project with planted drift, run it, show the alerts and write the report.

    Example: scorewatch demo
    """
    from scorewatch import sql
    from scorewatch.cli.rows import table
    from scorewatch.configs.load import load_config
    from scorewatch.demo import write_project
    from scorewatch.flows.pipeline import execute
    from scorewatch.flows.report import default_path
    from scorewatch.flows.request import Request

    today, config = dt.datetime.now(dt.UTC).date(), folder / "scorewatch.toml"
    broke_on = write_project(folder, today)
    loaded = load_config(config)
    [result] = execute(loaded, Request("run", today))
    print(f"Wrote a churn project to {folder}, in which the model v2 breaks on {broke_on}.")
    print(f"Measured {result.rows:,} predictions in {result.windows:,} windows.\n\nAUC by week\n")
    weeks = """SELECT date AS week, max(auc) FILTER (model = 'v1') AS v1, max(auc) FILTER (model = 'v2') AS v2
        FROM metrics WHERE grain = 'week' AND segment = 'all' AND mature GROUP BY ALL ORDER BY ALL"""
    print(table(sql(weeks, config).tail(8)), "\n\nAlerts\n")
    for message in sql("SELECT message FROM alerts ORDER BY opened, metric", config)["message"]:
        print(message, end="\n\n")
    print(f"Next, try: scorewatch status --config {shlex.quote(str(config))}")
    print(f"Open the report: {default_path(loaded)}")
