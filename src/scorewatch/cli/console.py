"""Messages for the person at the terminal, on stderr."""

import io
import logging
import os
import re
import sys

from scorewatch.configs.secrets import mask


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        print(prefix + printable(mask(self.format(record))), file=sys.stderr)


def set_up_logging() -> None:
    logger = logging.getLogger("scorewatch")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.DEBUG if os.environ.get("SCOREWATCH_DEBUG") else logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


def printable(text: str) -> str:
    """Spell out control characters, so that a value in the data cannot steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
