"""Columns that only some parts of a source have."""

import logging
from collections.abc import Iterable

from scorewatch.warehouse.engine import name
from scorewatch.warehouse.sources.base import Scan, column_key

log = logging.getLogger(__name__)


def with_later_columns(scan: Scan, optional: Iterable[str], others: Iterable[Scan]) -> Scan:
    """Give a scan, as missing values, the `optional` columns that were added to the table after it was written.

    A column counts as added if another part has it and all of this scan's. A renamed one stays an error.
    """
    own = set(map(column_key, scan.types))
    lacking = {column_key(column): column for column in optional if column_key(column) not in own}
    for other in others if lacking else ():
        if {*own, *lacking} <= set(map(column_key, other.types)):
            for column in lacking.values():
                log.warning('%s has no column "%s", so its rows count as missing it.', scan.parts[0], column)
            return scan.plus_text({column: f"NULL::VARCHAR AS {name(column)}" for column in lacking.values()})
    return scan
