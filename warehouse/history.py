"""The history folder: reading it, and holding it for a run."""

import datetime as dt
import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import polars as pl

from scorewatch.configs.errors import HistoryError
from scorewatch.configs.paths import exists
from scorewatch.warehouse.tables import FORMAT_VERSION, TABLES, conform
from scorewatch.warehouse.transaction import Transaction, recover, writing

log = logging.getLogger(__name__)


class History:
    """<table>/<monitor>/<month>.parquet for everyone, and _state/<monitor>/ for what a run must remember."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / "_tmp"
        self._format = root / "format.json"
        self._check_format()

    @property
    def exists(self) -> bool:
        return self.has(self._format)

    def has(self, file: Path) -> bool:
        with _reaching(file):
            return exists(file)

    def files(self, table: str, monitor: str | None = None) -> list[Path]:
        folders = _inside(self.root / table) if monitor is None else [self.root / table / _folder(monitor)]
        return [file for folder in folders for file in _inside(folder, ".parquet")]

    def file(self, table: str, monitor: str, month: dt.date | None = None) -> Path:
        return self.root / table / _folder(monitor) / (f"{month.isoformat()[:7]}.parquet" if month else "all.parquet")

    def months(self, table: str, monitor: str) -> dict[dt.date, Path]:
        named = (file for file in self.files(table, monitor) if re.fullmatch(r"\d{4}-\d\d", file.stem))
        return {dt.date.fromisoformat(f"{file.stem}-01"): file for file in named}

    def empty_file(self, table: str) -> Path:
        """A file without rows, which lets any engine's glob work before the table has some."""
        return self.root / table / "empty.parquet"

    def state_folder(self, monitor: str) -> Path:
        return self.root / "_state" / _folder(monitor)

    def state_files(self, monitor: str, suffix: str) -> list[Path]:
        return _inside(self.state_folder(monitor), suffix)

    def read(self, table: str, monitor: str | None = None, columns: Iterable[str] | None = None) -> pl.DataFrame:
        return self.read_files(table, self.files(table, monitor), columns)

    def read_files(self, table: str, files: Iterable[Path], columns: Iterable[str] | None = None) -> pl.DataFrame:
        wanted = list(columns or TABLES[table])
        contents = {}
        for file in files:
            # Each is read in one go, so that a run that replaces it meanwhile does no harm.
            with _reading(file):
                contents[file] = file.read_bytes()
        if not contents:
            return TABLES[table].to_frame().select(wanted)
        try:
            return pl.scan_parquet(list(contents.values())).select(wanted).collect().rechunk()
        except pl.exceptions.PolarsError:
            for file, content in contents.items():
                with _reading(file):
                    pl.read_parquet(content, schema=TABLES[table])
            raise

    def read_state(self, monitor: str, name: str, schema: pl.Schema) -> pl.DataFrame:
        file = self._state_file(monitor, name)
        if not self.has(file):
            return schema.to_frame()
        with _reading(file):
            return conform(pl.read_ipc(file.read_bytes()), schema)

    def write_state(self, change: Transaction, monitor: str, name: str, frame: pl.DataFrame) -> None:
        change.write(self._state_file(monitor, name), lambda path: frame.write_ipc(path, compression="lz4"))

    def write(self, change: Transaction, table: str, file: Path, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            change.remove(file)
        else:
            change.write(file, partial(conform(rows, TABLES[table]).write_parquet, compression="snappy"))

    def append(self, change: Transaction, table: str, monitor: str, month: dt.date, rows: pl.DataFrame) -> None:
        file = self.file(table, monitor, month)
        earlier = self.read_files(table, [file] if self.has(file) else [])
        self.write(change, table, file, pl.concat([earlier, conform(rows, TABLES[table])]))

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """All of the changes made within it, or none. Needs the lock."""
        change = Transaction(self.root, self.scratch)
        with writing(self.root):
            recover(self.root, self.scratch)
            try:
                self._create(change)
                yield change
                change.commit()
            finally:
                change.discard()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other run holds history, and finish whatever a killed one left."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.root / ".lock")
        with writing(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                log.warning("Another run is writing to %s. Waiting for it to end.", self.root)
                lock.acquire()
        try:
            self._check_format()
            self._tidy()
            yield
        finally:
            try:
                self._tidy()
            finally:
                lock.release()

    def _tidy(self) -> None:
        with writing(self.root):
            recover(self.root, self.scratch)
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _create(self, change: Transaction) -> None:
        for table, schema in TABLES.items():
            if not self.has(self.empty_file(table)):
                change.write(self.empty_file(table), schema.to_frame().write_parquet)
        if not self.exists:
            change.write(self._format, lambda path: path.write_text(json.dumps({"version": FORMAT_VERSION})))

    def _check_format(self) -> None:
        if not self.exists:
            return
        with _reading(self._format):
            version = int(json.loads(self._format.read_bytes())["version"])
        if version > FORMAT_VERSION:
            raise HistoryError(
                f"{self.root} has history format {version}, but this release of scorewatch reads up to "
                f"{FORMAT_VERSION}. Upgrade scorewatch. Nothing was changed."
            )

    def _state_file(self, monitor: str, name: str) -> Path:
        return self.state_folder(monitor) / f"{name}.arrow"


def _folder(monitor: str) -> str:
    return quote(monitor, safe="").replace(".", "%2E")


def _inside(folder: Path, suffix: str = "") -> list[Path]:
    """`Path.glob` would take a folder that it cannot read for an empty one."""
    with _reaching(folder):
        try:
            return sorted(entry for entry in folder.iterdir() if entry.name.endswith(suffix))
        except FileNotFoundError, NotADirectoryError:
            return []


@contextmanager
def _reaching(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HistoryError(
            f"Cannot reach {path}: {error.strerror}. Mend its permissions or the disk, and try again."
        ) from error


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise HistoryError(
            f"{file} cannot be read ({error}). Restore it from a backup, or delete it and run again "
            "to compute it from the sources."
        ) from error
