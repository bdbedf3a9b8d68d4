"""A kernel's rows as arrays, with their windows and weights."""

import numpy as np
import polars as pl

from scorewatch.metrics.stretches import Array, Windows, divide


class Rows:
    """`weights` go into ratios and `copies` into counts. Both are floats, which hold whole numbers exactly to 2**53."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.is_sampled = "sample_weight" in frame.columns
        self.is_weighted = self.is_sampled or "weight" in frame.columns
        self.windows = Windows.of(frame["row"])
        self.keys = frame.select("row")[self.windows.starts]
        self.weights = self.copies = np.ones(len(frame))
        if self.is_weighted:
            weights = frame["sample_weight" if self.is_sampled else "weight"].cast(pl.Float64).to_numpy()
            # Tied rows then have their weights added in one order, however they came.
            order = self.windows.order(weights)
            frame, self.weights = frame[order], weights[order]
        if self.is_sampled:
            # Only relative sizes matter, and products of very large or small weights would leave a float's range.
            _, powers = np.frexp(self.windows.max(self.weights))
            self.weights = np.ldexp(self.weights, -self.windows.spread(powers))
        else:
            self.copies = self.weights
        self.frame = frame

    def __getitem__(self, column: str) -> Array:
        return self.frame[column].to_numpy()

    def per_window(self, **figures: Array) -> pl.DataFrame:
        """A frame keyed by `row`, with NULL for NaN."""
        return self.keys.hstack(pl.DataFrame(figures, nan_to_null=True))

    def mean(self, values: Array) -> Array:
        return divide(self.windows.sum_in_any_order(values * self.weights), self.windows.sum(self.weights))

    def standard_error(self, influence: Array) -> Array:
        """The infinitesimal jackknife, from the derivative of a figure by each row's weight."""
        return np.asarray(np.sqrt(self.windows.sum_in_any_order(self.squares(influence, self.weights))))

    def squares(self, influence: Array, weights: Array) -> Array:
        """Each row's part in the variance."""
        return np.asarray((influence * weights) ** 2 if self.is_sampled else influence**2 * weights)
