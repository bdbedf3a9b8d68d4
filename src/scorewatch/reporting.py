"""The report of a project's history."""

from os import PathLike
from pathlib import Path

from scorewatch.api import DEFAULT_CONFIG, ConfigPath, Day, as_of_day
from scorewatch.configs.errors import ConfigError
from scorewatch.configs.load import load_config
from scorewatch.configs.paths import reachable
from scorewatch.flows import report as reports
from scorewatch.warehouse.history import History


def report(
    config: ConfigPath = DEFAULT_CONFIG,
    *,
    out: str | PathLike[str] | None = None,
    as_of: Day | None = None,
    full: bool = False,
) -> Path:
    """Write one self-contained HTML file, by default report.html in the history folder, and return its path.

    Freshness is counted from `as_of`, today by default. A large history is cut to its latest windows unless `full`.
    """
    loaded = load_config(config)
    path = reports.default_path(loaded) if out is None else report_path(out)
    reports.write(loaded, History(loaded.history_folder), path, as_of_day(loaded, as_of), full=full)
    return path


def report_path(name: str | PathLike[str]) -> Path:
    """A slip on the command line must not put a report in the place of data or a config."""
    path = reachable(name, Path(), "The report's file")
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name the report's file, such as {path / 'report.html'}.")
    if path.suffix.lower() not in (".html", ".htm") and path.exists():
        raise ConfigError(f"{path} exists and is not an HTML file, so it is kept. Give the report a name in .html.")
    return path.resolve() if path.is_symlink() else path
