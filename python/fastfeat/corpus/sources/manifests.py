"""What the text files that list audio share: their lines, and finding the files that they name."""

import bz2
import contextlib
import gzip
import itertools
import lzma
import os
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import IO, Any, NamedTuple
from unicodedata import normalize

from fastfeat._base import files
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import StrPath, stream_lines

MAX_LINE = 1 << 24

# What reading a cut or damaged file raises, compressed or not.
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)


class Compression(NamedTuple):
    magic: bytes
    program: str
    open: Callable[[StrPath], Any]


_COMPRESSIONS = (
    Compression(b"\x1f\x8b", "gzip", gzip.open),
    Compression(b"BZh91AY", "bzip2", bz2.open),
    Compression(b"\xfd7zXZ", "xz", lzma.open),
)


def compression_of(path: StrPath) -> Compression | None:
    with open(path, "rb", buffering=0) as file:
        start = file.read(8)
    return next((each for each in _COMPRESSIONS if start.startswith(each.magic)), None)


def open_decompressed(path: StrPath) -> IO[bytes]:
    compression = compression_of(path)
    return compression.open(path) if compression else open(path, "rb")


def start_of(path: Path) -> bytes:
    with files.blaming(path), open_decompressed(path) as file:
        try:
            return file.read(512)
        except READ_ERRORS as error:
            raise InputError(f"{path} is cut or damaged: {error}") from None


class Line(NamedTuple):
    number: int
    text: str


def every_line(path: Path) -> Generator[Line]:
    """Without their ends. Damage to the file raises InputError, after the lines before it."""
    number = 0
    try:
        with open_decompressed(path) as file:
            for number, text in stream_lines(file, str(path), verbatim=True, limit=MAX_LINE):
                yield Line(number, text)
    except READ_ERRORS as error:
        raise InputError(f"{path}:{number + 1}: it cannot be read from here on: {error}") from None


def lines(path: Path) -> Generator[Line]:
    """Those that are not blank."""
    return (line for line in every_line(path) if line.text.strip())


def first_lines(path: Path, count: int) -> list[Line]:
    """Of those that are not blank. Damage is passed over: reading them all will tell of it."""
    found: list[Line] = []
    with contextlib.suppress(InputError), contextlib.closing(lines(path)) as each:
        found.extend(itertools.islice(each, count))
    return found


class Finder(NamedTuple):
    """Finds the files that a manifest names by relative paths."""

    folders: tuple[str, ...]

    @classmethod
    def beside(cls, manifest: Path) -> "Finder":
        """In the manifest's folder, in Common Voice's clips/ there, or in the working folder."""
        home = os.path.dirname(os.path.abspath(manifest))
        clips = os.path.join(home, "clips")
        return cls((clips, home, os.getcwd()) if os.path.isdir(clips) else (home, os.getcwd()))

    def path_of(self, name: str) -> str:
        """If it is nowhere, where it should be: the job then says that it is missing."""
        if os.path.isabs(name) or "://" in name:
            return name
        paths = [os.path.join(folder, name.removeprefix("./")) for folder in self.folders]
        if "\\" in name or not name.isascii():
            # Windows writes backslashes, and macOS may store an accent apart from its letter.
            relative = name.replace("\\", "/").removeprefix("./")
            spellings = (relative, normalize("NFC", relative), normalize("NFD", relative))
            paths += [os.path.join(folder, each) for each in spellings for folder in self.folders]
        return next(filter(os.path.exists, paths), paths[0])
