"""Local files: one, a glob or a folder."""

import fnmatch
import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from stat import S_ISREG

from scorewatch.configs.errors import DataError
from scorewatch.configs.sources import Spelling
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.base import UNSTATED, EmptySource, Part, Scan, Wanted
from scorewatch.warehouse.sources.hive import with_partitions

PACKED = ("gz", "zst", "bz2", "xz", "zip")
_TEXT = dict.fromkeys(["csv", "tsv", "tab", "txt"], "delimited") | dict.fromkeys(
    ["jsonl", "ndjson", "json"], "json_lines"
)
# The module that reads each suffix.
FORMATS = (
    _TEXT | dict.fromkeys(["parquet", "pq"], "parquet") | dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "excel")
)


class FileSource:
    def __init__(self, pattern: str, folder: Path, engine: Engine, where: str, spelling: Spelling = UNSTATED) -> None:
        self.where, self.spelling = where, spelling
        self._pattern, self._folder, self._engine = str(Path(pattern).expanduser()), folder, engine

    def parts(self) -> list[Part]:
        try:
            parts = list(filter(None, map(self._part, sorted(self._names()))))
        except OSError as error:
            raise DataError(
                f'{self.where}: cannot reach "{error.filename}": {error.strerror}. Mend it or its permissions, or '
                "give a path that leaves it out."
            ) from None
        if not parts:
            parent = self._folder / self._pattern
            parent = parent.parent if glob.has_magic(parent.name) else parent
            raise EmptySource(
                f"{self.where}: no file is there (looked from {self._folder}). Mend the path, or restore the files.",
                awaited=parent.is_dir() and not any(_is_data(entry.name) for entry in parent.iterdir()),
            )
        return parts

    def scans(self, parts: Sequence[str], wanted: Wanted) -> list[Scan]:
        return scan_files({part: self._path(part) for part in parts}, wanted, self.spelling, self._engine)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)  # noqa: PTH118 (pathlib costs more than a stat)

    def _part(self, name: str) -> Part | None:
        try:
            seen = os.stat(self._path(name))  # noqa: PTH116
        except FileNotFoundError, NotADirectoryError:  # also a link to nothing, or a file that has just gone
            return None
        # The change time catches a file that was replaced with its old size and modification time.
        return Part(name, f"{seen.st_size}:{seen.st_mtime_ns}:{seen.st_ctime_ns}") if S_ISREG(seen.st_mode) else None

    def _names(self) -> Iterable[str]:
        target = self._folder / self._pattern
        if target.is_file():
            return [self._pattern]
        is_folder = target.is_dir()
        start, steps = (self._pattern, ["**"]) if is_folder else ("", list(Path(self._pattern).parts))
        return data_files(set(self._matching(start, steps)), self._pattern, is_folder)

    def _matching(self, place: str, steps: list[str]) -> Iterator[str]:
        """`glob` would take a folder that it cannot list for an empty one, and its rows for absent."""
        step, *rest = [*steps, "*"] if steps == ["**"] else steps
        if step == "**":
            yield from self._matching(place, rest)
            rest = steps
        for name in self._listed(place, step, folders=bool(rest)) if glob.has_magic(step) else [step]:
            path = os.path.join(place, name)  # noqa: PTH118
            yield from self._matching(path, rest) if rest else [path]

    def _listed(self, place: str, step: str, *, folders: bool) -> list[str]:
        try:
            with os.scandir(self._path(place)) as entries:
                names = [each.name for each in entries if not folders or (_is_data(each.name) and each.is_dir())]
        except FileNotFoundError, NotADirectoryError:
            return []
        return [name for name in fnmatch.filter(names, step) if name[0] != "." or step[0] == "."]


def data_files(names: Iterable[str], pattern: str, is_folder: bool) -> list[str]:
    """Without what writers leave beside their data, unless the pattern asks for it."""
    spelt = {".", *Path(pattern).parts}

    def is_wanted(name: str) -> bool:
        *folders, file = name.replace(os.sep, "/").split("/")
        if not all(step in spelt or _is_data(step) for step in folders):
            return False
        if is_folder:
            return _is_data(file) and format_of(file) is not None and not file.lower().startswith("readme")
        return _is_data(file) or (not file.startswith(("~$", "._")) and format_of(file) is not None)

    return list(filter(is_wanted, names))


def format_of(name: str) -> str | None:
    stem, _, suffix = name.lower().rpartition(".")
    if suffix in PACKED:
        inner = stem.rpartition(".")[2]
        return _TEXT.get(inner, None if inner in FORMATS else "delimited")
    return FORMATS.get(suffix)


def scan_files(files: dict[str, str], wanted: Wanted, spelling: Spelling, engine: Engine) -> list[Scan]:
    """`files` gives the local path of each part. The part's name decides its format."""
    by_format: dict[str, dict[str, str]] = {}
    for part, file in files.items():
        if (kind := format_of(part)) is None:
            raise DataError(f"{part}: this kind of file cannot be read. Use one that ends in .{', .'.join(FORMATS)}.")
        by_format.setdefault(kind, {})[part] = file
    return [
        with_partitions(scan)
        for kind, alike in by_format.items()
        for scan in import_module(f"{__package__}.{kind}").scans(alike, wanted, spelling, engine)
    ]


def _is_data(name: str) -> bool:
    """Markers, locks and unfinished work have names such as _SUCCESS, ~$book.xlsx and .part-0.crc."""
    return not name.startswith((".", "_", "~$", "lost+found")) or (name[0] == "_" and "=" in name)
