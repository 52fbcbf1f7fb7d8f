"""Where an input lies: at a path, or at a URL. These functions take either.

Only a `Url` is ever fetched, and one is made only from what the user typed or allowed.
"""

import contextlib
import glob
import io
import itertools
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from types import ModuleType

from fastfeat._base.errors import FileError
from fastfeat._base.urls import RemoteError as RemoteError
from fastfeat._base.urls import Stamp as Stamp
from fastfeat._base.urls import Url as Url
from fastfeat._base.urls import is_url as is_url
from fastfeat._base.urls import is_web as is_web

_noted_reads: ContextVar[dict[str, Stamp] | None] = ContextVar("noted_reads", default=None)


class ChangedError(FileError):
    """An input is no longer the file that the run began with."""


def parse(given: "str | os.PathLike[str]") -> str:
    """What a user typed: a Url if it is one, and otherwise a path."""
    text = os.fspath(given)
    return Url(text) if not isinstance(text, Url) and is_url(text) else text


def typed(location: str) -> str:
    """With any credentials. It is for making another location, and never for showing."""
    return location.full if isinstance(location, Url) else location


def _remote() -> ModuleType:
    from fastfeat._base import remote

    return remote


def without_query(location: str) -> str:
    return location.partition("?")[0] if "?" in location and is_web(location) else location


def name_of(location: str) -> str:
    if not isinstance(location, Url):
        return os.path.basename(location)
    from urllib.parse import unquote

    name = posixpath.basename(without_query(location.full).rstrip("/"))
    return unquote(name) if is_web(location) else name


def absolute(location: str) -> str:
    return location if isinstance(location, Url) else os.path.abspath(location)


def parent(location: str) -> str:
    """The absolute location of its folder. The top of a store is its own parent."""
    if not isinstance(location, Url):
        return os.path.dirname(os.path.abspath(location))
    above = without_query(location.full).rstrip("/").rpartition("/")[0]
    return Url(above) if is_url(above) else location


def join(folder: str, name: str) -> str:
    """A URL passes its login on, but not its query, which is signed for one file."""
    if not isinstance(folder, Url):
        return os.path.join(folder, name)
    from urllib.parse import quote

    name = posixpath.normpath(name)
    while name.startswith("../"):
        folder, name = parent(folder), name[3:]
    assert isinstance(folder, Url)
    name = quote(name, errors="surrogateescape") if is_web(folder) else name
    return Url(f"{without_query(folder.full).removesuffix('/')}/{name}")


def beside(location: str, name: str) -> str:
    return join(parent(location), name)


def parts_below(folders: Iterable[str], top: str | None = None) -> dict[str, tuple[str, ...]]:
    """The names that lead to each folder from `top`, or else from the deepest that holds all."""
    separators = re.compile(rf"[/{re.escape(os.sep)}]")
    parts = {folder: tuple(separators.split(folder.rstrip("/"))) for folder in folders}
    levels = zip(*parts.values(), strict=False)
    depth = sum(1 for _ in itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    depth = len(separators.split(top.rstrip("/"))) if top else depth
    return {folder: names[depth:] for folder, names in parts.items()}


def is_file(location: str) -> bool:
    if isinstance(location, Url):
        return _remote().describe(location) is not None
    return os.path.isfile(location)


def is_folder(location: str) -> bool:
    return _remote().is_folder(location) if isinstance(location, Url) else os.path.isdir(location)


def names_in(folder: str) -> list[str]:
    """Nothing if it cannot be listed."""
    if isinstance(folder, Url):
        return _remote().files_under(folder, depth=1)
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def matches(pattern: str) -> list[str]:
    """The locations that match a pattern with the shell's wildcards."""
    if isinstance(pattern, Url):
        return _remote().matches(pattern)
    return glob.glob(pattern, recursive=True)


def size_of(location: str) -> int | None:
    """None if a server does not say."""
    if isinstance(location, Url):
        return (details := _remote().describe(location)) and details.size
    return os.path.getsize(location)


def stamp_of(location: str) -> Stamp | None:
    """None if there is no telling, as for a named pipe, which gives something new each time."""
    if isinstance(location, Url):
        return details.stamp if (details := _remote().describe(location)) else ()
    try:
        name = os.lstat(location)
        status = os.stat(location) if stat.S_ISLNK(name.st_mode) else name
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return None
    # `cp -p`, `mv` and `tar x` can replace a file and keep its size and time, but not its ctime.
    return status.st_size, status.st_mtime_ns, max(status.st_ctime_ns, name.st_ctime_ns)


def changed(location: str) -> ChangedError:
    return ChangedError(
        f"{location} changed during the run. Run this again once it stays as it is."
    )


def note_stamp(location: str, stamps: dict[str, Stamp] | None) -> None:
    """The first one counts. A URL is checked while it is read."""
    if stamps is not None and location not in stamps and not isinstance(location, Url):
        stamps[location] = stamp_of(location) or ()


@contextlib.contextmanager
def noting_reads() -> Iterator[dict[str, Stamp]]:
    """Gives the stamp that each file had just before the block read it through this module."""
    stamps: dict[str, Stamp] = {}
    token = _noted_reads.set(stamps)
    try:
        yield stamps
    finally:
        _noted_reads.reset(token)


def require_unchanged(stamps: Mapping[str, Stamp]) -> None:
    for path, stamp in stamps.items():
        if stamp and not isinstance(path, Url) and stamp_of(path) != stamp:
            raise changed(path)


def open_stream(location: str, start: int = 0) -> io.BufferedReader:
    """For reading in order. A URL is fetched a little ahead of the reader, and cannot seek."""
    if isinstance(location, Url):
        return _remote().open_stream(location, start)
    note_stamp(location, _noted_reads.get())
    file = open(location, "rb")  # noqa: SIM115
    if start:
        file.seek(start)
    return file


def open_ranges(location: str) -> io.BufferedReader:
    """For reading here and there. Of a URL, little more is fetched than is read."""
    return _remote().open_ranges(location) if isinstance(location, Url) else open(location, "rb")


def read_bytes(location: str) -> bytes:
    if isinstance(location, Url):
        return _remote().read_bytes(location)
    note_stamp(location, _noted_reads.get())
    with open(location, "rb") as file:
        return file.read()
