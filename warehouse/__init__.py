"""All I/O: sources through DuckDB, history in Parquet."""
