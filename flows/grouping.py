"""Group pulled rows into samples, for the whole population and for each segment."""

from collections.abc import Sequence

import polars as pl
from polars import col

from scorewatch.configs.errors import DataError
from scorewatch.configs.schema import ALL, MISSING
from scorewatch.metrics import sorting, weights
from scorewatch.warehouse.fields import MOST_WEIGHT, Fields

MOST_SEGMENT_VALUES = 1_000


class Grouper:
    def __init__(self, fields: Fields, segments: Sequence[str], section: str, pairing: Sequence[str] = ()) -> None:
        """`pairing` are the details that match one model's rows with another's."""
        self._details = [*fields.details, *pairing]
        self._features = [name for name in fields.feature_details if name not in self._details]
        self._segments, self._section = segments, section
        self._values: dict[str, set[str]] = {name: set() for name in segments}

    def group(self, rows: pl.DataFrame, where: str) -> pl.DataFrame:
        whole = sorting.group(rows, details=[*self._details, *self._features])
        found = [whole.with_columns(segment=pl.lit(ALL), segment_value=pl.lit(ALL))]
        for i, name in enumerate(self._segments):
            values = rows.with_columns(segment_value=col(f"segment{i}").fill_null(MISSING))
            self._check_values(name, values["segment_value"].unique(), where)
            found.append(sorting.group(values, ["segment_value"], self._details).with_columns(segment=pl.lit(name)))
        return pl.concat(found, how="diagonal", rechunk=True)

    def _check_values(self, segment: str, values: pl.Series, where: str) -> None:
        seen = self._values[segment]
        seen.update(values.head(MOST_SEGMENT_VALUES + 1))
        if len(seen) > MOST_SEGMENT_VALUES:
            raise DataError(
                f'{where}: the segment "{segment}" has over {MOST_SEGMENT_VALUES:,} values, as an id or an amount '
                f"would. Remove it from `segments` in {self._section}, or group its values first."
            )


def refuse_overflow(found: pl.DataFrame) -> None:
    if (
        weights.is_weighted(found)
        and found.select((weights.total(found, *weights.LABELLED) > MOST_WEIGHT).any()).item()
    ):
        raise DataError(
            f"The weights of one window add up to over {MOST_WEIGHT:,}, whose pairs do not fit in 64 bits. "
            "Use `sample_weight` (--sample-weight) instead of `weight`."
        )
