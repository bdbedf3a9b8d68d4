"""Paths as a user types them, and whether anything is there."""

from os import PathLike
from pathlib import Path

from scorewatch.configs.errors import ConfigError, ScorewatchError


def exists(path: Path) -> bool:
    """`Path.exists` says no to any error, so a failing disk or a lost permission would pass for absence."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    return True


def reachable(
    typed: str | PathLike[str], folder: Path, where: str, failure: type[ScorewatchError] = ConfigError
) -> Path:
    """The path as seen from `folder`. It need not exist, but asking whether it does will not fail."""
    try:
        path = folder / Path(typed).expanduser()
        exists(path)
    except RuntimeError:
        raise ConfigError(f'{where}: "{typed}" starts in the home of an unknown user. Write the whole path.') from None
    except OSError as error:
        raise failure(f'{where}: cannot reach "{typed}": {error.strerror}. Mend the path or its permissions.') from None
    return path
