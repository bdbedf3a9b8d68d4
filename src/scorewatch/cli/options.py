"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


DEFAULT_CONFIG = Path("scorewatch.toml")
ConfigOption = Annotated[Path, typer.Option("--config", help="The config file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print rows.")]
AsOfOption = Annotated[
    str | None, typer.Option("--as-of", metavar="DATE", help="Act as at the start of this day. Today by default.")
]
FailOnAlertOption = Annotated[bool, typer.Option("--fail-on-alert", help="Exit with 3 if any alert is open.")]
OPEN_ALERTS_EXIT_CODE = 3
