"""Typed rows of a source, as a run would read them."""

import tempfile
from pathlib import Path

from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.labels import SPELLING
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.opening import open_source
from scorewatch.warehouse.sources.reader import Reader


def read(source, settings=(), only=None, **wanted):
    """`wanted` are fields of Columns, and `settings` keys of the config. `only` chooses parts."""
    columns = Columns("[monitors.churn]", **wanted)
    config = SourceConfig(source=str(source), **dict(settings))
    with tempfile.TemporaryDirectory() as scratch, Engine(Path(scratch)) as engine:
        reader = Reader(open_source(config, columns, Path.cwd(), engine), columns, engine)
        parts = [part for part in reader.versions if only is None or only in part]
        if reader.absence:
            raise reader.absence
        with reader.explaining():
            kept = f"(part, label_number) REPLACE ({SPELLING} AS label)" if columns.label else "(part)"
            return engine.frame(f"SELECT * EXCLUDE {kept} FROM ({reader.select(parts)}) ORDER BY ALL")
