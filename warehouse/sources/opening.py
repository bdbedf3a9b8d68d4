"""Choose the kind of source that a config names. Each is imported only when it is used."""

import re
from pathlib import Path

from scorewatch.configs.environment import expand
from scorewatch.configs.errors import ConfigError, DataError
from scorewatch.configs.paths import reachable
from scorewatch.configs.secrets import MASK, remember_passwords, replace_passwords
from scorewatch.configs.sources import SourceConfig
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import Source
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.files import FileSource, format_of

_URL = re.compile(r"(\w{2,})(?:\+\w+)?://(.*)", re.DOTALL)


def open_source(config: SourceConfig, columns: Columns, folder: Path, engine: Engine) -> Source:
    assert config.source is not None
    key = f"`source` in {columns.section}"
    place = expand(config.source, key)
    remember_passwords(place)
    where = replace_passwords(config.source, MASK) if "://" in config.source else config.source
    url = _URL.fullmatch(place)
    scheme, path = (url[1].lower(), url[2]) if url else ("file", place)
    if scheme in ("postgres", "postgresql"):
        from scorewatch.warehouse.sources.postgres import PostgresTable

        return PostgresTable(place, config, columns, engine, where)
    if scheme in ("sqlite", "duckdb"):  # three slashes start a relative path, and four an absolute one
        path = path.removeprefix("/")
    elif scheme not in ("file", "s3", "s3a"):
        raise ConfigError(
            f"{where}: {key} takes a path, or a URL that starts with postgresql://, "
            "sqlite://, duckdb:// or s3://. Export the table to one of those."
        )
    local = None if scheme.startswith("s3") else reachable(path, folder, key, DataError)
    if local and (database := _database(local, config, columns, engine, where)):
        return database
    if config.table and (local is None or local.exists()):
        raise ConfigError(
            f"{where} is not a database, so remove `table` from {columns.section}. A workbook takes `sheet`."
        )
    files: Source
    if local is None:
        files = _in_s3(place, config, columns, engine, where)
    elif reachable("_delta_log", local, key, DataError).is_dir():
        from scorewatch.warehouse.sources.delta import open_delta

        files = open_delta(local, config, columns, engine, where)
    else:
        files = FileSource(path, folder, engine, where, config)
    if config.query:
        from scorewatch.warehouse.sources.duck import QueryOverFiles

        return QueryOverFiles(files, config, columns, engine)
    return files


def _database(file: Path, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> Source | None:
    """SQLite and DuckDB files both go by .db, so their first bytes decide."""
    if format_of(file.name) or not file.is_file():
        return None
    try:
        with file.open("rb") as data:
            start = data.read(16)
    except OSError as error:
        raise DataError(f"{where}: cannot be opened: {error.strerror}. Mend its permissions.") from error
    if start.startswith(b"SQLite format 3"):
        from scorewatch.warehouse.sources.sqlite import SqliteTable

        return SqliteTable(file, config, columns, engine, where)
    if start[8:12] == b"DUCK":
        from scorewatch.warehouse.sources.duck import DuckFileTable

        return DuckFileTable(file, config, columns, engine, where)
    return None


def _in_s3(url: str, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> Source:
    from scorewatch.warehouse.sources.s3 import S3Source

    endpoint = config.endpoint and expand(config.endpoint, f"`endpoint` in {columns.section}")
    store = S3Source(url, endpoint, engine, where, config)
    if not store.is_delta():
        return store
    from scorewatch.warehouse.sources.delta import open_delta

    return open_delta(store, config, columns, engine, where)
