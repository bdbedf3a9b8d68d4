"""A Polars, pandas or Arrow frame that is already in memory."""

from collections.abc import Sequence

from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import PART, UNSTATED, Part, Scan, Wanted


class FrameSource:
    where = "the frame"
    spelling = UNSTATED

    def __init__(self, frame: object, engine: Engine) -> None:
        self._engine = engine
        self._table = engine.register(frame)

    def parts(self) -> list[Part]:
        return [Part(self.where, "")]

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        return [Scan(parts, f"SELECT *, 0 AS {PART} FROM {self._table}", self._engine.types(self._table))]
