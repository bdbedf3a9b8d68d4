"""Change several files of history together.

New files are written under temporary names. A journal then lists the renames, so a run that is
killed before the journal exists has changed nothing, and the next run finishes one that is killed after.
"""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import polars as pl

from scorewatch.configs.errors import HistoryError
from scorewatch.configs.paths import exists

JOURNAL = "journal.json"
SYNCS_AT_ONCE = 16  # the disk serves them together


class Transaction:
    def __init__(self, root: Path, scratch: Path) -> None:
        self._root, self._scratch = root, scratch
        self._moves: dict[Path, Path | None] = {}

    def write(self, target: Path, save: Callable[[Path], object]) -> None:
        self._scratch.mkdir(exist_ok=True)
        draft = self._moves[target] = self._scratch / f"{uuid4().hex}.tmp"
        try:
            save(draft)
        except pl.exceptions.PolarsError as error:  # how some of Polars' writers report a full disk
            raise OSError(str(error)) from error

    def adopt(self, target: Path, draft: Path) -> None:
        """Take over a file that is already written in the scratch folder."""
        self._moves[target] = draft

    def remove(self, target: Path) -> None:
        if exists(target):
            self._moves[target] = None

    def commit(self) -> None:
        if not self._moves:
            return
        with ThreadPoolExecutor(SYNCS_AT_ONCE) as pool:
            list(pool.map(sync, filter(None, self._moves.values())))
        for target, draft in self._moves.items():
            if draft:
                target.parent.mkdir(parents=True, exist_ok=True)
        moves = {
            str(target.relative_to(self._root)): draft and str(draft.relative_to(self._scratch))
            for target, draft in self._moves.items()
        }
        self._scratch.mkdir(exist_ok=True)
        journal = self._scratch / f"{JOURNAL}.tmp"
        journal.write_text(json.dumps(moves))
        sync(journal)
        self._moves = {}
        journal.replace(self._scratch / JOURNAL)
        recover(self._root, self._scratch)

    def discard(self) -> None:
        for draft in filter(None, self._moves.values()):
            draft.unlink(missing_ok=True)


def recover(root: Path, scratch: Path) -> None:
    """Carry out the journal, if there is one. Doing so twice is harmless."""
    journal = scratch / JOURNAL
    if not exists(journal):
        return
    for target, draft in json.loads(journal.read_bytes()).items():
        if draft is None:
            (root / target).unlink(missing_ok=True)
        elif exists(scratch / draft):
            (scratch / draft).replace(root / target)
    journal.unlink()


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HistoryError(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "Free some space or mend the folder's permissions, and run again. Stored history is intact."
        ) from error


def sync(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
