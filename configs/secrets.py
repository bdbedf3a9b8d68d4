"""Keep passwords and tokens out of everything that is shown or stored."""

import re

MASK = "****"
SHORTEST_SECRET = 4  # masking anything shorter would garble messages
_URL_PASSWORD = re.compile(r"(://[^:/@\s]*:)\S+@")
_NAMED_SECRET = re.compile(r"(?i)\b((?:password|pwd|secret|token)\w*=)[^&\s\"']+")
_secrets: set[str] = set()


def remember(secret: str) -> None:
    """Mask this text in every later message."""
    if len(secret) >= SHORTEST_SECRET:
        _secrets.add(secret)


def mask(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _NAMED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}@", text))
