"""Keep passwords and tokens out of everything that is shown or stored."""

import re
from urllib.parse import unquote

MASK = "****"
SHORTEST_SECRET = 4  # masking anything shorter would garble messages
VARIABLE = re.compile(r"\$\{(\w+)\}")
# A pasted password may hold any character, so it runs to the last @. What starts as a port and a path is not one.
URL_PASSWORD = re.compile(r"^(\w[\w+]*://[^:/\s]*:)(?!\d+/[^@]*\?)(.+)@")
_URL_PASSWORD_IN_TEXT = re.compile(r"(://[^:/\s]*:)\S+@")
_NAMED_SECRET = re.compile(r"(?i)\b(\w*(?:password|pwd|secret|token)\w*=)([^&\s\"']+)")
_secrets: set[str] = set()


def remember(secret: str) -> None:
    """Mask this text in every later message."""
    if len(secret) >= SHORTEST_SECRET:
        _secrets.add(secret)


def remember_passwords(url: str) -> None:
    for found in (*URL_PASSWORD.finditer(url), *_NAMED_SECRET.finditer(url)):
        if not found[2].startswith("${"):
            remember(found[2])
            remember(unquote(found[2]))


def replace_passwords(url: str, replacement: str) -> str:
    """One that is only a ${NAME} is no secret, and stays."""

    def hidden(found: re.Match[str]) -> str:
        return found[1] + (found[2] if VARIABLE.fullmatch(found[2]) else replacement)

    return _NAMED_SECRET.sub(hidden, URL_PASSWORD.sub(lambda found: f"{hidden(found)}@", url))


def mask(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _NAMED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD_IN_TEXT.sub(rf"\1{MASK}@", text))
