"""Find out whether Prefect is wanted, without the second that importing it takes."""

import os
import re
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def turn_telemetry_off() -> None:
    """Call this before importing Prefect. A user's own setting stands."""
    for variable, value in _NO_TELEMETRY.items():
        os.environ.setdefault(variable, value)


def api_url() -> str | None:
    """The Prefect API that the environment, a settings file or the active profile names."""
    if "prefect" not in sys.modules and not _may_be_configured():
        return None
    turn_telemetry_off()
    from prefect.settings import get_current_settings

    return get_current_settings().api.url or None


def _may_be_configured() -> bool:
    if "PREFECT_API_URL" in os.environ:
        return bool(os.environ["PREFECT_API_URL"])
    for file, sign in ((".env", "PREFECT_API_URL"), ("prefect.toml", "url"), ("pyproject.toml", r"tool\.prefect")):
        with suppress(OSError):
            if re.search(sign.encode(), Path(file).read_bytes(), re.IGNORECASE):
                return True
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect"))
    with suppress(OSError, ValueError):
        profiles = tomllib.loads(
            Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")).expanduser().read_text()
        )
        active = os.environ.get("PREFECT_PROFILE", profiles.get("active"))
        return "PREFECT_API_URL" in profiles.get("profiles", {}).get(active, {})
    return False
