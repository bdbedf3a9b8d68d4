"""The places that messages go to, through Apprise. A target's URL is a secret, and is never shown or stored."""

import hashlib
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from scorewatch.configs.environment import expand
from scorewatch.configs.errors import ConfigError, ScorewatchError
from scorewatch.configs.schema import Config
from scorewatch.configs.secrets import mask, remember

Tone = Literal["info", "warning", "failure"]
TIMEOUT_SECONDS = 60
_MENTION = re.compile(r"(?<![^\W_])@(?=[\w&])")
_HTTP_STATUS = re.compile(r"\berror=(\d{3})\b")


@dataclass(frozen=True)
class Target:
    position: int
    setting: str = field(repr=False)

    @property
    def name(self) -> str:
        public = re.match(r"\$\{\w+\}$|\w{1,20}://", self.setting)
        return f"`notify` target {self.position}" + (f" ({public[0]})" if public else "")

    @cached_property
    def url(self) -> str:
        url = expand(self.setting, self.name).strip()
        remember(url)
        return url

    @cached_property
    def fingerprint(self) -> str:
        """A slow hash, since the URL may hold a short password."""
        return hashlib.pbkdf2_hmac("sha256", self.url.encode(errors="replace"), b"scorewatch", 50_000).hex()

    def send(self, title: str, body: str, tone: Tone) -> None:
        import apprise

        with _silenced("apprise", "urllib3"):
            service = apprise.Apprise.instantiate(self.url)
            if service is None:
                raise ConfigError(
                    f"{self.name} is not a URL that Apprise can use. Write it as its service expects, such as "
                    "slack://TOKEN_A/TOKEN_B/TOKEN_C or json://HOST/PATH."
                )
            title, body = _inert(" ".join(title.split())), _inert(body)
            sender = apprise.Apprise(service)
            with sender.notify(body, title, tone, body_format="text", timeout=TIMEOUT_SECONDS) as result:
                if result:
                    return
                # Apprise's own words can quote parts of the URL, so only the status is passed on.
                status = _HTTP_STATUS.search(" ".join(entry.message for entry in result.logs()))
        reason = f"it answered with HTTP status {status[1]}" if status else "it refused, or could not be reached"
        raise ScorewatchError(f"Could not send to {self.name}: {reason}. Check it with `scorewatch alerts --test`.")


def targets(config: Config) -> list[Target]:
    return [Target(position, setting) for position, setting in enumerate(config.notify, 1)]


def _inert(text: str) -> str:
    """Apprise escapes markup for each service, but passes on mentions. A zero-width space disarms them."""
    return _MENTION.sub("@\u200b", mask(text))


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """Keep these loggers' records, which can quote the URL, from the application's handlers."""
    loggers = {logger: logger.propagate for logger in map(logging.getLogger, names)}
    sink = logging.NullHandler()
    for logger in loggers:
        logger.propagate = False
        logger.addHandler(sink)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Apprise's plugins raise some
            yield
    finally:
        for logger, propagated in loggers.items():
            logger.propagate = propagated
            logger.removeHandler(sink)
