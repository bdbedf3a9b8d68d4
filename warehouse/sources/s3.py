"""Files in Amazon S3 or a store that speaks its protocol. Credentials come from the usual AWS settings."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from glob import has_magic
from itertools import takewhile

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from scorewatch.configs.errors import ConfigError, DataError, TransientError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import EmptySource, Part, Scan, Wanted
from scorewatch.warehouse.sources.files import data_files, format_of, scan_files
from scorewatch.warehouse.sources.hive import partitions
from scorewatch.warehouse.sources.spool import write_batches

DOWNLOADS_AT_ONCE = 8
WHOLE_FILE_BYTES = 2**20  # below this, one request for all columns is quicker than several for some
_REFUSED = re.compile(
    "ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|NO_SUCH_BUCKET|HTTP status 30|configured region"
)


class S3Source:
    def __init__(self, url: str, endpoint: str | None, engine: Engine, where: str, spelling: Spelling) -> None:
        self.where, self.spelling, self._engine = where, spelling, engine
        self.path = url.partition("://")[2].rstrip("/")
        if "@" in self.path.partition("/")[0] or ":" in self.path.partition("/")[0]:
            raise ConfigError(
                f"{where}: write it as s3://bucket/path. Give the store as `endpoint`, and the keys as "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self.endpoint = endpoint or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        with self.explaining():
            self.store = fs.S3FileSystem(endpoint_override=self.endpoint, connect_timeout=10, request_timeout=60)

    def is_delta(self) -> bool:
        with self.explaining():
            log = f"{self.path}/_delta_log"
            return (
                not has_magic(log)
                and not format_of(self.path)
                and self.store.get_file_info(log).type == fs.FileType.Directory
            )

    def parts(self) -> list[Part]:
        steps = self.path.split("/")
        base = "/".join(takewhile(lambda step: not has_magic(step), steps))
        with self.explaining():
            if base == self.path and (single := self.store.get_file_info(base)).is_file:
                return [_part(single)]
            deep = base == self.path or len(steps) > base.count("/") + 2 or "**" in steps
            listed = self.store.get_file_info(fs.FileSelector(base, recursive=deep, allow_not_found=True))
        files = {entry.path: entry for entry in listed if entry.is_file}
        matching = [path for path in files if base == self.path or _matches(path.split("/"), steps)]
        if not (names := data_files(matching, self.path, base == self.path)):
            raise EmptySource(
                f"{self.where}: no file is there. Mend the bucket or the path, or restore the files.", awaited=not files
            )
        return [_part(files[path]) for path in sorted(names)]

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        with self.explaining(), ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
            files = list(pool.map(lambda part: self._download(part, wanted), parts))
        return scan_files(dict(zip(parts, files, strict=True)), wanted, self.spelling, self._engine)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if _REFUSED.search(str(error)):
                raise DataError(
                    f"{self.where}: the store refused: {error} Check the bucket, AWS_ACCESS_KEY_ID, "
                    "AWS_SECRET_ACCESS_KEY and AWS_REGION."
                ) from error
            raise TransientError(f"{self.where}: {error}. Check `endpoint` and the network, and run again.") from error

    def _download(self, part: str, wanted: Wanted) -> str:
        path, copy = part.removeprefix("s3://"), self._engine.temporary_file()
        with self.store.open_input_file(path) as remote:
            if format_of(part) == "parquet" and remote.size() > WHOLE_FILE_BYTES:
                try:
                    file = pq.ParquetFile(remote)
                    own = file.schema_arrow.names
                    columns = [column for column in wanted.among([*own, *partitions(part)]) if column in own]
                    if 0 < len(columns) < len(own):
                        schema = pa.schema(map(file.schema_arrow.field, columns))
                        return str(write_batches(copy, schema, file.iter_batches(columns=columns)))
                except pa.ArrowInvalid as error:
                    raise DataError(f"{part}: cannot be read: {error} Mend or remove the file.") from error
                remote.seek(0)
            with copy.open("wb") as local:
                shutil.copyfileobj(remote, local, 16 * 2**20)
        return str(copy)


def _part(entry: fs.FileInfo) -> Part:
    return Part(f"s3://{entry.path}", f"{entry.size}:{entry.mtime_ns}")


def _matches(path: list[str], pattern: list[str]) -> bool:
    if pattern[:1] == ["**"]:
        return any(_matches(path[skipped:], pattern[1:]) for skipped in range(len(path) + 1))
    if not path or not pattern:
        return path == pattern
    return fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
