"""The HTML report. Its modules load only when one is written, so that a backfill does not pay for them."""

import datetime as dt
import logging
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path

from scorewatch.configs.errors import ConfigError, ScorewatchError
from scorewatch.configs.paths import reachable
from scorewatch.configs.schema import Config
from scorewatch.warehouse.history import History

log = logging.getLogger(__name__)


def default_path(config: Config) -> Path:
    """In the history folder, which a run can always write to and where no file of the user's is overwritten."""
    return config.history_folder / "report.html"


def chosen_path(name: str | PathLike[str]) -> Path:
    """A slip on the command line must not put a report in the place of data or a config."""
    path = reachable(name, Path(), "The report's file")
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name the report's file, such as {path / 'report.html'}.")
    if path.suffix.lower() not in (".html", ".htm") and path.exists():
        raise ConfigError(f"{path} exists and is not an HTML file, so it is kept. Give the report a name in .html.")
    return path.resolve() if path.is_symlink() else path


def preload() -> None:
    """Work for a spare thread while a run waits for its queries. A failure here comes again in `refresh`."""
    from scorewatch.flows.report.page import compiled_template

    compiled_template()


def refresh(config: Config, history: History) -> None:
    """The last step of `run`: write the report to its default place, as of that run."""
    try:
        write(config, history, default_path(config), holds_lock=True)
    except Exception as error:  # history is stored and alerts are sent, so the run has not failed
        log.debug("The traceback:", exc_info=True)
        reason = error if isinstance(error, ScorewatchError) else f"{type(error).__name__}: {error}"
        log.warning("The report was not refreshed. %s", reason)


def write(
    config: Config,
    history: History,
    out: Path,
    as_of: dt.date | None = None,
    *,
    full: bool = False,
    holds_lock: bool = False,
) -> None:
    """Freshness is counted from `as_of`, which by default is that of the last run."""
    from scorewatch.flows.report.page import Shell
    from scorewatch.flows.report.stored import describe_history

    # Polars frees the interpreter while it works, so a second thread gets on meanwhile.
    with ThreadPoolExecutor(1) as aside:
        shell = aside.submit(Shell, history if holds_lock else None)
        contents = describe_history(config, history, as_of, aside, full=full)
        shell.result().write(out, contents)
