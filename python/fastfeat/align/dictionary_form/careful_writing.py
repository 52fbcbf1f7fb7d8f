"""Puts results in the output folder, and never touches a file there that we did not write."""

import csv
import hashlib
import io
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import examples, warn
from fastfeat._base.textfile import encode
from fastfeat._base.written import RecordedTransaction

_JOB_PREFIX = "align-"


def job_name(*identity: str) -> str:
    """A rerun removes what the same job left. Other corpora's results in the folder stay."""
    return _JOB_PREFIX + hashlib.blake2b(encode("\0".join(identity)), digest_size=8).hexdigest()


def as_tsv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *rows])
    return encode(text.getvalue())


class Destination:
    """Adds files to a transaction. One whose place is taken goes beside, as NAME_aligned."""

    def __init__(self, folder: Path, transaction: RecordedTransaction) -> None:
        self._folder, self._transaction = folder, transaction
        self._temporaries: dict[str, Path] = {}
        self._taken: set[Path] = set()
        self._displaced: list[str] = []
        self._other_jobs: list[RecordedTransaction] | None = None

    def append(self, name: str, data: bytes) -> None:
        """`name` is a path from the folder."""
        if name not in self._temporaries:
            path = self._free_path(name)
            self._taken.add(path)
            files.make_folder(path.parent)
            self._temporaries[name] = self._transaction.temporary_for(path)
            self._transaction.move(self._temporaries[name], path)
            mode = "wb"
        else:
            mode = "ab"
        with files.blaming(self._folder / name), open(self._temporaries[name], mode) as file:
            file.write(data)

    def _free_path(self, name: str) -> Path:
        path = wanted = self._folder / name
        numbers = itertools.chain([""], itertools.count(2))
        while path in self._taken or self._is_foreign(path):
            path = wanted.with_stem(f"{wanted.stem}_aligned{next(numbers)}")
        if path != wanted:
            self._displaced.append(os.path.relpath(path, self._folder))
        return path

    def _is_foreign(self, path: Path) -> bool:
        if not self._transaction.is_foreign(path):
            return False
        if self._other_jobs is None:
            records = (self._folder / files.STATE).glob(f"{_JOB_PREFIX}*.written")
            self._other_jobs = [RecordedTransaction(self._folder, each.stem) for each in records]
        if any(job.is_ours(path) for job in self._other_jobs):
            self._transaction.adopt([path])
            return False
        return True

    def warn_of_displaced(self) -> None:
        if self._displaced:
            warn(
                f"{self._folder} has {len(self._displaced)} files that fastfeat did not write, or "
                "that were edited since. They are kept, and the new results are beside them: "
                f"{examples(self._displaced)}."
            )
