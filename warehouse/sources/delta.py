"""Delta tables, on disk or in S3. The log names the live files, and a file never changes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import pyarrow as pa
from pyarrow import dataset, fs

from scorewatch.configs.errors import DataError, TransientError
from scorewatch.configs.sources import SourceConfig, Spelling
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import PART, EmptySource, Part, Scan, Source, Wanted
from scorewatch.warehouse.sources.columns import Columns
from scorewatch.warehouse.sources.drivers import needing
from scorewatch.warehouse.sources.duck import QueryOverFiles
from scorewatch.warehouse.sources.s3 import S3Source
from scorewatch.warehouse.sources.spool import rows_of, spool, write_batches

with needing("deltalake", "A Delta table"):
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError, DeltaProtocolError


def open_delta(place: Path | S3Source, config: SourceConfig, columns: Columns, engine: Engine, where: str) -> Source:
    table = DeltaSource(place, engine, where, config)
    if table.by_file is None and not config.query:  # cut it by day, so that a new version recomputes only what changed
        return QueryOverFiles(table, config, columns, engine)
    return table


class DeltaSource:
    """One version of the table, however it changes during the run."""

    def __init__(self, place: Path | S3Source, engine: Engine, where: str, spelling: Spelling) -> None:
        self.where, self.spelling, self._place, self._engine = where, spelling, place, engine
        with self._explaining():
            if isinstance(place, Path):
                self._table = DeltaTable(place)
                self._files = fs.SubTreeFileSystem(str(place.resolve()), fs.LocalFileSystem())
            else:
                options = {"AWS_ENDPOINT_URL": place.endpoint, "AWS_ALLOW_HTTP": "true"} if place.endpoint else {}
                self._table = DeltaTable(f"s3://{place.path}", storage_options=options)
                self._files = fs.SubTreeFileSystem(place.path, place.store)

    @cached_property
    def by_file(self) -> dataset.FileSystemDataset | None:
        """None where a file alone does not tell its rows, as with deletion vectors or column mapping."""
        with self._explaining():
            try:
                return self._table.to_pyarrow_dataset(filesystem=self._files)
            except DeltaProtocolError:
                return None

    def parts(self) -> list[Part]:
        if self.by_file is None:
            return [Part(self.where, str(self._table.version()))]
        if not self._fragments:
            raise EmptySource(f"{self.where}: the table has no rows. Restore them, or name another.", awaited=True)
        return [Part(part, str(self._table.metadata().id)) for part in sorted(self._fragments)]

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        with self._explaining():
            if self.by_file is None:
                columns = wanted.among([field.name for field in self._table.schema().fields])
                rows = f"SELECT *, 0 AS {PART} FROM ({spool(self._table.scan(columns), self._engine)})"
            else:
                rows = self._fetch(parts, self.by_file.schema, wanted)
        return [Scan(parts, rows, self._engine.types(f"SELECT * EXCLUDE ({PART}) FROM ({rows})"))]

    @cached_property
    def _fragments(self) -> dict[str, dataset.Fragment]:
        fragments = self.by_file.get_fragments() if self.by_file else []
        return {f"{self.where.rstrip('/')}/{fragment.path}": fragment for fragment in fragments}

    def _fetch(self, parts: Sequence[str], schema: pa.Schema, wanted: Wanted) -> str:
        columns = wanted.among(schema.names)
        part = pa.field(PART, pa.int32())
        batches = (
            batch.append_column(part, pa.repeat(pa.scalar(position, part.type), len(batch)))
            for position, file in enumerate(parts)
            for batch in self._fragments[file].to_batches(schema=schema, columns=columns)
        )
        kept = pa.schema([*map(schema.field, columns), part])
        return rows_of(write_batches(self._engine.temporary_file(), kept, batches))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with nullcontext() if isinstance(self._place, Path) else self._place.explaining():
                yield
        except (DeltaError, pa.ArrowInvalid) as error:
            cause = str(error).splitlines()[0]
            raise DataError(f"{self.where}: this Delta table cannot be read: {cause}. Repair or restore it.") from error
        except OSError as error:
            raise TransientError(f"{self.where}: {error}. Check that it can be read, and run again.") from error
