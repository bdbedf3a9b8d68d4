"""Store a frame as each kind of source, and say how a config names it."""

import gzip
import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pyarrow.parquet as pq

from tests import servers

KINDS = ["parquet", "hive", "csv", "tsv.gz", "jsonl", "xlsx", "query", "sqlite", "duckdb", "postgres", "s3", "delta"]


def store(kind, folder, table, rows, *, postgres=None, s3=None):
    """Replace the table, and return the keys of its section in a config that lies in `folder`."""
    file = folder / f"{table}.{kind}"
    if kind in ("parquet", "query"):
        rows.write_parquet(file := file.with_suffix(".parquet"))
        return {"source": file.name} | ({"query": "FROM source"} if kind == "query" else {})
    if kind == "hive":
        rows.with_columns(batch=pl.int_range(pl.len()) * 3 // pl.len()).write_parquet(file, partition_by="batch")
    elif kind == "csv":
        rows.write_csv(file)
    elif kind == "tsv.gz":
        file.write_bytes(gzip.compress(rows.write_csv(separator="\t").encode(), compresslevel=1))
    elif kind == "jsonl":
        rows.write_ndjson(file)
    elif kind == "xlsx":
        _times_as_text(rows, pl.selectors.datetime(time_zone="*")).write_excel(file)  # a sheet's times have no zone
    elif kind == "delta":
        rows.write_delta(file, mode="overwrite")
    elif kind == "s3":
        path = f"{servers.BUCKET}/{folder.name}/{table}"
        pq.write_table(rows.to_arrow(), f"{path}/all.parquet", filesystem=s3)
        return {"source": f"s3://{path}"}
    elif kind == "postgres":
        servers.execute(postgres, **{table: rows})
        return {"source": postgres, "table": table}
    else:
        (_to_sqlite if kind == "sqlite" else _to_duckdb)(file, table, rows)
        return {"source": file.name, "table": table}
    return {"source": file.name}


def _times_as_text(rows, times):
    return rows.with_columns(times.dt.to_string("iso"))


def _to_sqlite(file, table, rows):
    file.unlink(missing_ok=True)
    with closing(sqlite3.connect(file)) as connection, connection:
        columns = ", ".join('"' + column.replace('"', '""') + '"' for column in rows.columns)
        connection.execute(f"CREATE TABLE {table} ({columns})")
        values = _times_as_text(rows, pl.selectors.temporal()).iter_rows()
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * rows.width)})", values)


def _to_duckdb(file, table, rows):
    with duckdb.connect(file) as connection:
        connection.register("given", rows.to_arrow())
        connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM given")
