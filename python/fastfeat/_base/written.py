"""The record of the files that a job wrote in a folder, so that a rerun touches only those.

It is FOLDER/.fastfeat/JOB.written: JSON with a version and, for each path from the folder, the
checksums under which that file is ours. A file that someone has edited is no longer ours.
"""

import json
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import InputError, examples, warn

VERSION = 1


def _checksum(path: Path) -> str | None:
    """By content, so that it holds in a copy of the folder."""
    if not path.is_file():
        return None
    size = crc = 0
    with files.blaming(path), open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"


class RecordedTransaction(files.Transaction):
    """A transaction that holds all of a job's files in a folder. Use it under the folder's lock.

    When the block ends well, the files of the job's last run that this one did not write are
    removed. A file in the way that is not ours goes to .backup first, with a warning.
    """

    def __init__(self, folder: Path, job: str) -> None:
        super().__init__()
        self._folder = folder
        self._record = folder / files.STATE / f"{job}.written"
        self._loaded: dict[str, list[str]] | None = None

    @property
    def _ours(self) -> dict[str, list[str]]:
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    def _load(self) -> dict[str, list[str]]:
        try:
            stored = json.loads(self._record.read_bytes())
            version, listed = stored["version"], dict(stored["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}  # With no record, nothing is ours.
        if version != VERSION:
            raise InputError(f"{self._record} is from a later fastfeat. Use that, or remove it.")
        # A record that came with someone else's folder must not lead out of it.
        return {
            name: sums
            for name, sums in listed.items()
            if isinstance(sums, list) and not os.path.isabs(name) and ".." not in Path(name).parts
        }

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self._folder)

    @property
    def has_record(self) -> bool:
        """False in a new folder, and in one that release 0.1.0 wrote."""
        return bool(self._ours)

    def is_ours(self, path: Path) -> bool:
        """Whether it is as an earlier run of this job left it."""
        known = self._ours.get(self._name(path))
        return known is not None and _checksum(path) in known

    def is_foreign(self, path: Path) -> bool:
        """Whether something is there that we did not write, or that was edited since."""
        return os.path.lexists(path) and not self.is_ours(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        """Count these as the last run's: files that are known to be ours without a record."""
        for path in paths:
            if checksum := _checksum(path):
                self._ours[self._name(path)] = [checksum]

    def keep(self, path: Path) -> None:
        """Leave a file that this run does not write. It is the user's from now on."""
        self._ours.pop(self._name(path), None)

    def _commit(self) -> None:
        new = {self._name(path): _checksum(source) or "" for source, path in self._moves}
        self._save_foreign_files(new)
        stale = [self._folder / name for name in self._ours if name not in new]
        self._withdrawn += filter(self.is_ours, stale)
        # Wherever a kill falls, the record covers the old files and the new.
        both = {name: [*self._ours.get(name, []), checksum] for name, checksum in new.items()}
        self._store(self._ours | both)
        super()._commit()
        self._store({name: [checksum] for name, checksum in new.items()})

    def _save_foreign_files(self, new: dict[str, str]) -> None:
        saved = []
        for path in dict.fromkeys([*self._withdrawn, *(path for _, path in self._moves)]):
            name, checksum = self._name(path), _checksum(path)
            if checksum and checksum != new.get(name) and checksum not in self._ours.get(name, []):
                files.back_up(path)
                saved.append(name)
        if saved:
            warn(
                f"{self._folder}: no record shows that fastfeat wrote {examples(saved)}. "
                f"What was there is kept in {files.BACKUP}, beside each."
            )

    def _store(self, listed: dict[str, list[str]]) -> None:
        if listed != self._load():
            files.make_folder(self._record.parent)
            content = json.dumps({"version": VERSION, "files": listed})
            files.write_atomically(self._record, content.encode())
