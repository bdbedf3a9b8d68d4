"""${NAME} in a config value. It is expanded at the point of use, so a loaded config holds no secret of this kind."""

import os
import re

from scorewatch.configs.errors import ConfigError
from scorewatch.configs.secrets import VARIABLE


def expand(text: str, where: str) -> str:
    def read(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ConfigError(f"{where} uses ${{{match[1]}}}, which is not set. Export {match[1]} and try again.")
        return os.environ[match[1]]

    return VARIABLE.sub(read, text)
