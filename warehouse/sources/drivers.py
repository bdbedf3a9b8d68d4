"""Drivers that are installed only by those who need them."""

from collections.abc import Iterator
from contextlib import contextmanager

from scorewatch.configs.errors import ConfigError


@contextmanager
def needing(package: str, where: str) -> Iterator[None]:
    """Explain a failed import."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(f"{where}: reading this needs a driver. Install it with: pip install {package}") from error
