"""Hold samples that are needed again later: in memory while they are few, and then in temporary files."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

import polars as pl

from scorewatch.metrics.samples import among

IN_MEMORY_BYTES = 96 * 2**20
APART_BYTES = 2**20  # a model's samples of this size are kept apart, so that taking them reads no other model's
DAY = ["model", "date"]


class Spill:
    def __init__(self, new_file: Callable[[], Path]) -> None:
        self._new_file, self._lock, self._bytes = new_file, Lock(), 0.0
        self._pieces: list[pl.DataFrame | Path] = []
        self._contents: list[pl.DataFrame] = []

    def keep(self, samples: pl.DataFrame) -> None:
        size = samples.estimated_size()
        with self._lock:
            self._bytes += size
            fits = self._bytes <= IN_MEMORY_BYTES
        apart = ["model", "segment"] if size > APART_BYTES * samples["model"].n_unique() else ["segment"]
        for rows in [samples] if fits else samples.partition_by(apart):
            piece: pl.DataFrame | Path = rows
            if not fits:
                rows.write_ipc(piece := self._new_file())
            with self._lock:
                self._contents.append(rows.select(*DAY, "segment").unique().with_columns(piece=len(self._pieces)))
                self._pieces.append(piece)

    def take(self, days: pl.DataFrame, segment: str | None = None) -> pl.DataFrame:
        """The samples of each `model` and `date` given, for one segment or all."""
        if not self._contents:  # as when every row has a weight of 0
            return pl.DataFrame()
        wanted = pl.concat(self._contents).join(days, on=DAY, how="semi")
        wanted = wanted if segment is None else wanted.filter(segment=segment)
        found = []
        for (index,), own in wanted.sort("piece").partition_by("piece", as_dict=True).items():
            piece = self._pieces[index]
            samples = pl.read_ipc(piece) if isinstance(piece, Path) else piece
            found.append(among(samples, own.drop("piece")))
        return pl.concat(found, how="vertical_relaxed") if found else pl.DataFrame()
