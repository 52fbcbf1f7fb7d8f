"""Files that appear whole or not at all, their backups, and the lock on a directory."""

import contextlib
import errno
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from fastfeat._base.errors import FileError, located, warn
from fastfeat._base.textfile import StrPath, encode

T = TypeVar("T", bound="Transaction")

BACKUP = ".backup"
STATE = ".fastfeat"  # The folder of our records.
_TEMPORARY = ".fastfeat-tmp"
_UNSAFE_IN_NAMES = re.compile(r'[/\\%:*?"<>|\x00-\x1f]|^\.')
_MAX_NAME_BYTES = 200


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn the system's errors into ours, naming a file."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        culprit = (
            error.filename if error.filename and _TEMPORARY not in str(error.filename) else path
        )
        raise located(str(culprit), error) from None


def absolute(path: StrPath) -> Path:
    """With `..` resolved but links kept, so that a folder keeps the name that the user gave it."""
    return Path(os.path.abspath(path))


def make_folder(path: Path) -> Path:
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)
    return path


def file_name_for(key: str) -> str:
    """A different, harmless file name for each id."""
    name = _UNSAFE_IN_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", key)
    if len(encode(name)) > _MAX_NAME_BYTES:
        return f"{name[:40]}%{hashlib.blake2b(encode(key), digest_size=8).hexdigest()}"
    return name


def join_lines(lines: Iterable[str]) -> bytes:
    return encode("\n".join([*lines, ""]))


class Transaction:
    """Files written under temporary names, and renamed in order when the block ends well.

    By then every byte is on disk, so a full disk changes nothing. Under a lock, the temporary
    names are always the same, so the next run takes over what a killed one left.
    """

    def __init__(self, *, under_lock: bool = True) -> None:
        self._prefix = _TEMPORARY + ("" if under_lock else os.urandom(8).hex())
        self._temporaries: list[Path] = []
        self._moves: list[tuple[Path, Path]] = []
        self._withdrawn: list[Path] = []
        self._is_finished = False

    def temporary_for(self, path: Path) -> Path:
        name = file_name_for(path.name)  # Which leaves room for the prefix.
        self._temporaries.append(path.with_name(f"{self._prefix}-{name}"))
        return self._temporaries[-1]

    @contextlib.contextmanager
    def open(self, path: Path, durable: bool = True) -> Iterator[BinaryIO]:
        """A durable file survives a power cut, at the cost of waiting for the disk."""
        temporary = self.temporary_for(path)
        with blaming(path), open(temporary, "wb", buffering=1 << 18) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        self.move(temporary, path)

    def write(self, path: Path, *buffers: Any, durable: bool = True) -> Path:
        """Returns where the file waits."""
        with self.open(path, durable) as file:
            file.writelines(buffers)
        return self._temporaries[-1]

    def move(self, source: Path, path: Path) -> None:
        self._moves.append((source, path))

    def withdraw(self, path: Path) -> None:
        """Remove a file before any is renamed: an index, whose targets are about to change."""
        self._withdrawn.append(path)

    def set_aside(self, path: Path) -> None:
        """Move a file into .backup, which takes no room."""
        with blaming(path):
            self.move(path, _free_backup(path))

    def finish(self) -> None:
        """Commit now, rather than when the block ends."""
        if not self._is_finished:
            self._is_finished = True
            self._commit()

    def _commit(self) -> None:
        for path in self._withdrawn:
            with blaming(path):
                path.unlink(missing_ok=True)
        for source, path in self._moves:
            with blaming(path):
                os.replace(source, path)
        self._temporaries.clear()

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        try:
            if failure is None:
                self.finish()
        finally:
            for temporary in self._temporaries:
                temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with Transaction() as transaction:
        transaction.write(path, data)


def holds(path: Path, data: bytes) -> bool:
    with blaming(path):
        return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _free_backup(path: Path) -> Path:
    """Its place in .backup beside it. An earlier backup makes way, and gets a number."""
    backup = make_folder(path.parent / BACKUP) / path.name
    if os.path.lexists(backup):
        numbered = (backup.with_name(f"{path.name}.{number}") for number in itertools.count(1))
        os.replace(backup, next(older for older in numbered if not os.path.lexists(older)))
    return backup


def back_up(path: Path) -> None:
    """Copy a file into .backup, unless the same is there."""
    if path.is_file():
        with blaming(path):
            if not holds(path.parent / BACKUP / path.name, data := path.read_bytes()):
                write_atomically(_free_backup(path), data)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. A thread may take its lock again.

    The system drops the lock when its process dies, and forked children do not inherit it.
    """
    import filelock

    path = folder.resolve() / ".fastfeat.lock"
    # A soft lock would outlive a killed run.
    lock = filelock.FileLock(path, blocking=False, is_singleton=True, fallback_to_soft=False)
    if lock.is_locked:
        yield
        return
    with blaming(folder):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FileError(
                f"{folder} is locked: another run is working on it. Wait for that to end."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            warn(f"The file system of {folder} has no locks. Do not start two runs on it.")
    try:
        for leftover in folder.glob(f"{_TEMPORARY}*"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()
