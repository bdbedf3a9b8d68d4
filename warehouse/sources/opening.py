"""Choose the kind of source that a config names."""

from pathlib import Path

from scorewatch.configs.environment import expand
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import Source
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.files import FileSource


def open_source(config: SourceConfig, columns: Columns, folder: Path, engine: Engine) -> Source:
    assert config.source is not None
    return FileSource(expand(config.source, f"`source` in {columns.section}"), folder, engine, config.source)
