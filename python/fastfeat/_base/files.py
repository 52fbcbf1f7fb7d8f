"""Files that appear whole or not at all, their checksums and backups, and a folder's lock."""

import contextlib
import errno
import hashlib
import io
import itertools
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from fastfeat._base.errors import FileError, OptionError, located, warn
from fastfeat._base.textfile import StrPath, encode

BACKUP = ".backup"
STATE = ".fastfeat"  # The folder of our records.
_TEMPORARY = ".fastfeat-tmp"
_UNSAFE_IN_NAMES = re.compile(r'[/\\%:*?"<>|\x00-\x1f]|^\.')
_MAX_NAME_BYTES = 200
_URL = re.compile(r"[a-zA-Z][\w+.-]+:(/|:\w+:/)")  # pathlib has made one slash of the two.


@contextlib.contextmanager
def blaming(path: StrPath) -> Iterator[None]:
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


def require_local(path: StrPath) -> Path:
    """The path of an output."""
    if path == "":  # An unset variable, most likely.
        raise OptionError("The name of the output is empty. For the current folder, write a dot.")
    if _URL.match(os.fspath(path)):
        raise OptionError(
            f"{os.fspath(path).partition(':')[0]}://... is a URL, and outputs must be local. "
            "Write to a folder, and copy that afterwards."
        )
    return Path(path)


def require_no_link(path: Path) -> Path:
    """For a folder that lies inside an output, where it may have come with a download."""
    if path.is_symlink():
        raise FileError(
            f"{path} is a link, and fastfeat writes through none inside a folder. "
            "Remove the link, or name its target as the output."
        )
    return path


def make_folder(path: Path) -> Path:
    require_local(path)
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


class Content(NamedTuple):
    """What a file held when we wrote it."""

    size: int
    checksum: str
    mtime_ns: int | None = None  # If it is noted, a file that still has it need not be read.

    @classmethod
    def of(cls, path: StrPath) -> "Content":
        checksum = _new_checksum()
        with blaming(path), open(path, "rb", buffering=0) as file:
            while chunk := file.read(1 << 16):
                checksum.update(chunk)
            return cls(file.tell(), checksum.hexdigest())

    def is_at(self, path: StrPath) -> bool:
        """Whether the file is there, unedited. A link to such a file is not."""
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            return False
        if not stat.S_ISREG(status.st_mode) or status.st_size != self.size:
            return False
        return status.st_mtime_ns == self.mtime_ns or Content.of(path).checksum == self.checksum


def _new_checksum() -> Any:
    import xxhash  # zlib's CRC would take as long as computing the features.

    return xxhash.xxh3_64()


def digest(text: str) -> str:
    """For names that follow from a description."""
    return hashlib.blake2b(encode(text), digest_size=12).hexdigest()


class _SummingFile(io.FileIO):
    """It lies below the buffer, so that a small write costs no call into Python."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "x")
        self.checksum = _new_checksum()

    def write(self, data: Any) -> int:
        count = super().write(data)
        self.checksum.update(data[:count])
        return count


class NewFile:
    """Written under a temporary name. It has no `fileno`, with which numpy ignores short writes."""

    def __init__(self, raw: _SummingFile, buffered: BinaryIO, path: Path) -> None:
        self.path = path
        """Its name once it is whole, which may be changed until then."""
        self.write: Callable[[Any], int] = buffered.write
        self.writelines = buffered.writelines
        self.tell, self.flush, self._raw = buffered.tell, buffered.flush, raw

    def content(self) -> Content:
        self.flush()
        status = os.fstat(self._raw.fileno())
        return Content(status.st_size, self._raw.checksum.hexdigest(), status.st_mtime_ns)


@contextlib.contextmanager
def writing(path: Path, durable: bool = True) -> Iterator[NewFile]:
    """A file that appears when the block ends well. Several writers of one path do no harm.

    A durable file survives a power cut, at the cost of waiting for the disk.
    """
    temporary = require_local(path).with_name(f"{_TEMPORARY}{os.urandom(8).hex()}")
    with blaming(path):
        try:
            with _SummingFile(temporary) as raw, io.BufferedWriter(raw, 1 << 18) as file:
                yield (new := NewFile(raw, file, path))
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            os.replace(temporary, new.path)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise


def write_atomically(path: Path, data: bytes, durable: bool = True) -> None:
    with writing(path, durable) as file:
        file.write(data)


def holds(path: Path, data: bytes) -> bool:
    with blaming(path):
        return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def free_backup(path: Path) -> Path:
    """Its place in .backup beside it. An earlier backup makes way, and gets a number."""
    backup = make_folder(require_no_link(path.parent / BACKUP)) / path.name
    if os.path.lexists(backup):
        numbered = (backup.with_name(f"{path.name}.{number}") for number in itertools.count(1))
        os.replace(backup, next(older for older in numbered if not os.path.lexists(older)))
    return backup


def back_up(path: Path) -> None:
    """Copy a file into .backup, unless the same is there."""
    if path.is_file():
        with blaming(path):
            if not holds(path.parent / BACKUP / path.name, data := path.read_bytes()):
                write_atomically(free_backup(path), data)


@contextlib.contextmanager
def locked(folder: Path, wait: bool = False, quiet: bool = False) -> Iterator[None]:
    """Keep other runs out of a folder. A thread may take its lock again.

    The system drops the lock when its process dies, and forked children do not inherit it.
    """
    import filelock

    path = require_no_link(folder.resolve() / ".fastfeat.lock")
    # A soft lock would outlive a killed run.
    lock = filelock.FileLock(path, blocking=wait, is_singleton=True, fallback_to_soft=False)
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
            if not quiet:
                warn(f"The file system of {folder} has no locks. Do not start two runs on it.")
    try:
        for leftover in folder.glob(f"{_TEMPORARY}*"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()
