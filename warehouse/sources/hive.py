"""Columns that stand in folder names, as in region=north/day=2026-01-31/."""

from urllib.parse import unquote

from scorewatch.warehouse.engine import literal, name
from scorewatch.warehouse.sources.base import PART, Scan, column_key

_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def partitions(path: str) -> dict[str, str]:
    if "=" not in path:
        return {}
    pairs = (folder.partition("=") for folder in path.replace("\\", "/").split("/")[:-1])
    return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}


def with_partitions(scan: Scan) -> Scan:
    """Add those of the parts' partition columns that the scan lacks."""
    values, own = [partitions(part) for part in scan.parts], set(map(column_key, scan.types))
    keys = [key for key in dict.fromkeys(key for each in values for key in each) if column_key(key) not in own]

    def column(key: str) -> str:
        texts = ("NULL" if each.get(key, "") in _NULLS else literal(each[key]) for each in values)
        return f"([{', '.join(texts)}]::VARCHAR[])[{PART} + 1] AS {name(key)}"

    return scan.plus_text({key: column(key) for key in keys})
