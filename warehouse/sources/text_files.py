"""Text files as DuckDB needs them: unpacked, and in UTF-8."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from scorewatch.configs.errors import DataError
from scorewatch.configs.text import encoding_of
from scorewatch.warehouse.engine import Engine
from scorewatch.warehouse.sources.files import PACKED

LONGEST_LINE = 2_000_000
SAMPLE_BYTES = 16 * 2**20
_BLOCK = 2**22


def as_utf8(part: str, file: str, encoding: str | None, engine: Engine) -> str:
    """The file itself, or a temporary copy."""
    if part.lower().rpartition(".")[2] in PACKED:
        with _opened(part, file) as packed, (copy := engine.temporary_file()).open("wb") as unpacked:
            while block := packed.read(_BLOCK):
                if len(block) > 2 * LONGEST_LINE and b"\n" not in block and b"\r" not in block:
                    raise too_long(part)
                unpacked.write(block)
        file = str(copy)
    encoding = encoding or encoding_of(_sample(file))
    if encoding is None:
        raise DataError(f"{part}: this is not UTF-8, UTF-16 or Windows-1252 text. Set `encoding`, or export it again.")
    return file if encoding == "utf_8" else tidied(part, file, engine, encoding)


def tidied(part: str, file: str, engine: Engine, encoding: str = "utf-8") -> str:
    """A UTF-8 copy with the same lines, one kind of line end, and nothing on blank lines."""
    copy = engine.temporary_file()
    try:
        with Path(file).open(encoding=encoding) as text, copy.open("w", encoding="utf-8", newline="") as tidy:
            while block := text.read(_BLOCK) + text.readline(LONGEST_LINE):
                tidy.write(re.sub(r"\n[ \x1a]+(?=\n|\Z)", "\n", "\n" + block)[1:])
    except UnicodeError as error:
        raise DataError(
            f'{part}: this is not all {encoding} text. Set `encoding` to what it was saved in, such as "cp1252".'
        ) from error
    return str(copy)


def lines(part: str, file: str) -> Iterator[str]:
    with Path(file).open(encoding="utf-8-sig", errors="replace", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                raise too_long(f"{part}, line {number:,}")
            yield line


def too_long(where: str) -> DataError:
    return DataError(f"{where}: the line is over {LONGEST_LINE:,} bytes long. Export the table with one row a line.")


def _sample(file: str) -> bytes:
    with Path(file).open("rb") as data:
        head = data.read(min(SAMPLE_BYTES, Path(file).stat().st_size))
    if len(head) < SAMPLE_BYTES:
        return head
    end = max(head.rfind(b"\n"), head.rfind(b"\r"), 2)
    return head[: end + end % 2]  # whole characters, also where each takes two bytes


@contextmanager
def _opened(part: str, file: str) -> Iterator[IO[bytes]]:
    import pyarrow as pa

    suffix = Path(part).suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                inside = [entry for entry in archive.infolist() if not re.match(r"__MACOSX|.*/$", entry.filename)]
                if len(inside) != 1:
                    raise DataError(f"{part}: the archive holds {len(inside)} files. Unpack it, and name those.")
                with archive.open(inside[0]) as data:
                    yield data
        else:
            codec = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}.get(suffix)
            with pa.input_stream(file, codec) if codec else lzma.open(file) as data:
                yield data
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault and not the file's
            raise
        raise DataError(f"{part}: cannot be unpacked ({error}). Export it again, or remove it.") from error
