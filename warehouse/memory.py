"""Refuse work that cannot fit in memory, before the system kills the process."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from scorewatch.configs.errors import DataError

BYTES_PER_ROW = 110  # at the peak, for one window of plain binary rows
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_room(rows: int, width: int, what: str) -> int:
    """The bytes that `rows` need. A window's scores are sorted together, so all must be in memory at once."""
    needed = rows * width * BYTES_PER_ROW
    if needed > available():
        raise DataError(
            f"{what} has {rows:,} rows, which need about {needed / 1e9:.1f} GB, but this process may use "
            f"{available() / 1e9:.1f} GB. Give it more memory, use a shorter grain or reference, or split the rows "
            "between monitors with `query`."
        )
    return needed


@cache
def available() -> int:
    limits = [psutil.virtual_memory().total]
    own_group = Path("/proc/self/cgroup")
    groups = own_group.read_text().split() if own_group.exists() else []
    nested = [f"/sys/fs/cgroup{line[3:]}/memory.max" for line in groups if line.startswith("0::")]
    for file in (*_CONTAINER_LIMITS, *nested):
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return int(min(limit for limit in limits if limit > 0))
