"""Local files: one, a glob or a folder."""

import glob
from collections.abc import Sequence
from pathlib import Path

from scorewatch.configs.errors import DataError
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources import delimited, parquet
from scorewatch.warehouse.sources.base import EmptySource, Part, Scan

READERS = {".parquet": parquet.scans, ".pq": parquet.scans, ".csv": delimited.scans}


class FileSource:
    def __init__(self, pattern: str, folder: Path, engine: Engine, where: str) -> None:
        self.where = where
        self._pattern, self._folder, self._engine = str(Path(pattern).expanduser()), folder, engine

    def parts(self) -> list[Part]:
        parts = []
        for name in self._names():
            # The change time catches a file that was replaced with its old size and modification time.
            seen = (self._folder / name).stat()
            parts.append(Part(name, f"{seen.st_size}:{seen.st_mtime_ns}:{seen.st_ctime_ns}"))
        if not parts:
            parent = self._folder / self._pattern
            parent = parent.parent if glob.has_magic(parent.name) else parent
            raise EmptySource(
                f"{self.where}: no file is there (looked from {self._folder}). Mend the path, or restore the files.",
                awaited=parent.is_dir() and not any(_is_data(entry.name) for entry in parent.iterdir()),
            )
        return parts

    def scans(self, parts: Sequence[str]) -> list[Scan]:
        by_suffix: dict[str, dict[str, str]] = {}
        for name in parts:
            suffix = Path(name).suffix.lower()
            if suffix not in READERS:
                raise DataError(f"{name}: this kind of file cannot be read. Use one of {', '.join(READERS)}.")
            by_suffix.setdefault(suffix, {})[name] = str(self._folder / name)
        return [scan for suffix, files in by_suffix.items() for scan in READERS[suffix](files, self._engine)]

    def _names(self) -> list[str]:
        target = self._folder / self._pattern
        if target.is_file():
            return [self._pattern]
        if target.is_dir():
            inside = [
                name
                for name in self._matches(f"{glob.escape(self._pattern)}/**")
                if Path(name).suffix.lower() in READERS
            ]
            return [name for name in inside if all(map(_is_data, Path(name).relative_to(self._pattern).parts))]
        return self._matches(self._pattern)

    def _matches(self, pattern: str) -> list[str]:
        found = glob.glob(pattern, root_dir=self._folder, recursive=True)  # noqa: PTH207 (it takes absolute patterns)
        return sorted(name for name in found if (self._folder / name).is_file())


def _is_data(name: str) -> bool:
    """Writers keep markers and unfinished work under names such as _SUCCESS and .part-0.crc."""
    return not name.startswith((".", "_"))
