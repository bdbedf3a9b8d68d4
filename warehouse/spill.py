"""Hold samples that are needed again later: in memory while they are few, and then in temporary files."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

import polars as pl

IN_MEMORY_BYTES = 128 * 2**20
DAY = ["model", "date"]


class Spill:
    def __init__(self, new_file: Callable[[], Path]) -> None:
        self._new_file, self._lock, self._bytes = new_file, Lock(), 0.0
        self._pieces: list[pl.DataFrame | Path] = []
        self._days: list[pl.DataFrame] = []

    def keep(self, samples: pl.DataFrame) -> None:
        with self._lock:
            self._bytes += samples.estimated_size()
            fits = self._bytes <= IN_MEMORY_BYTES
        piece: pl.DataFrame | Path = samples
        if not fits:
            samples.write_ipc(piece := self._new_file())
        with self._lock:
            self._days.append(samples.select(DAY).unique().with_columns(piece=len(self._pieces)))
            self._pieces.append(piece)

    def take(self, days: pl.DataFrame) -> pl.DataFrame:
        """The samples of each `model` and `date` given."""
        found = []
        for index in pl.concat(self._days).join(days, on=DAY, how="semi")["piece"].unique().sort():
            piece = self._pieces[index]
            samples = pl.read_ipc(piece) if isinstance(piece, Path) else piece
            found.append(samples.join(days, on=DAY, how="semi"))
        return pl.concat(found, how="vertical_relaxed", rechunk=True)
