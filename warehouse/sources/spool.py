"""Keep rows in a temporary Parquet file, to be read as often as needed."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from scorewatch.warehouse.engine import Engine, file_list, literal

if TYPE_CHECKING:
    import pyarrow as pa


def copy_to(file: Path, query: str) -> str:
    quickly = "COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 1024"
    return f"COPY ({query}) TO {literal(file)} (FORMAT parquet, {quickly})"


def rows_of(file: Path) -> str:
    return f"SELECT * FROM read_parquet({file_list([file])}, hive_partitioning = false)"


def spool(stream: object, engine: Engine) -> str:
    """Drain anything that gives Arrow batches, and return a query for its rows."""
    import pyarrow as pa

    batches = pa.RecordBatchReader.from_stream(stream)
    return rows_of(write_batches(engine.temporary_file(), batches.schema, batches))


def write_batches(file: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return file
