"""What the files that list audio share: their lines or values, and finding the files they name."""

import contextlib
import io
import json
import os
import re
from collections.abc import Generator, Iterator
from typing import IO, Any, NamedTuple
from unicodedata import normalize

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat._base.locations import RemoteError, Url
from fastfeat._base.textfile import stream_lines, text_stream, without_bom
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.io import packed
from fastfeat.io.streams import NotAllowedError

MAX_LINE = 1 << 23
_MAX_VALUE = 1 << 25  # Characters. A recording of many hours has all its segments in one.
_START_BYTES = 1 << 14
_BYTES_FOR_A_LINE = 128  # However short it is, its row or its failure takes memory.
_DATA_ROOT = re.compile(r"^(\$data_root|\{data_root\})/")  # SpeechBrain's.
_NOT_SPACE = re.compile(r"[^ \t\r\n]")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    """Decompressed, if it is compressed."""
    try:
        with locations.open_stream(path) as stored:
            program = packed.decompressor_for(stored.peek(8))
            with packed.decompressed(stored, program) as file:
                yield io.BufferedReader(_Limited(file, path)) if program else file
    except InputError as error:
        raise ManifestError(error) from None
    except FastfeatError:
        raise
    except packed.DAMAGE as error:
        if getattr(error, "errno", None):
            raise located(path, error) from None
        raise ManifestError(f"{path} is cut or damaged: {error}") from None


class _Limited(io.RawIOBase):
    def __init__(self, file: Any, path: str) -> None:
        self._file, self._path, self._size = file, path, locations.size_of(path)
        self._left = packed.room_for(self._size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto1(buffer)
        self._left -= count + _BYTES_FOR_A_LINE * bytes(buffer[:count]).count(b"\n")
        if self._left < 0:
            raise packed.too_large(self._path, self._size)
        return count


class ManifestError(InputError):
    """A manifest cannot be read to its end. Nobody knows how many rows that loses."""


def start_of(path: str) -> bytes:
    with _opened(path) as file:
        return without_bom(file.read(_START_BYTES))


class Line(NamedTuple):
    number: int
    text: str


def every_line(path: str) -> Generator[Line]:
    """Without their ends. Damage to the file raises InputError, after the lines before it."""
    with _opened(path) as file:
        yield from map(Line._make, stream_lines(file, path, verbatim=True, limit=MAX_LINE))


def lines(path: str) -> Generator[Line]:
    """The lines that are not blank."""
    return (line for line in every_line(path) if line.text.strip())


def first_lines(path: str, count: int) -> tuple[list[Line], str]:
    """The first lines that are not blank, and the error that ended the reading, if any."""
    found: list[Line] = []
    try:
        with contextlib.closing(lines(path)) as each:
            for line in each:
                found.append(line)
                if len(found) == count or sum(len(each.text) for each in found) > MAX_LINE:
                    break
    except InputError as error:
        return found, str(error)
    return found, ""


class _JsonStream:
    """Reads a document one value at a time. ijson takes 1 GB for 20 kB of nested brackets."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file = text_stream(file)
        self._path, self._text, self._at, self._decoder = path, "", 0, json.JSONDecoder()
        self._lines_before = 0

    def _read_on(self) -> bool:
        held = self._text[self._at :]
        if len(held) > _MAX_VALUE:
            raise ManifestError(
                f"{self._path} is not JSON, or a value is over the limit of 32 MiB."
            )
        self._lines_before += self._text.count("\n", 0, self._at)
        self._text, self._at = held + self._file.read(max(len(held), 1 << 20)), 0
        return len(self._text) > len(held)

    def next_is(self, mark: str) -> bool:
        """Whether this comes next. If it does, it is consumed."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_on():
                raise ManifestError(f"{self._path} is cut short: its JSON does not end.")
        self._at = found.end() if found[0] == mark else found.start()
        return found[0] == mark

    def value(self) -> Any:
        self.next_is("")
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                before = self._lines_before
                if isinstance(error, RecursionError) or not self._read_on():
                    cause = "it is nested too deeply"
                    if isinstance(error, json.JSONDecodeError):
                        cause = f"{error.msg} in line {before + error.lineno}"
                    raise ManifestError(
                        f"{self._path} is cut short or not JSON: {cause}."
                    ) from None
                continue
            if end < len(self._text) or not self._read_on():  # A number may go on.
                self._at = min(end, len(self._text))
                return value

    def items(self, closing: str) -> Iterator[str | None]:
        """Yield before each value, with its key if it has one."""
        while not self.next_is(closing):
            self.next_is(",")
            key = str(self.value()) if closing == "}" else None
            self.next_is(":")
            yield key


def json_values(path: str, under: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """The values of a document's array or object, with their keys, or of its array `under` one."""
    with _opened(path) as file:
        stream = _JsonStream(file, path)
        closing = "]" if stream.next_is("[") else "}" if stream.next_is("{") else ""
        for key in stream.items(closing) if closing else ():
            if under is None:
                yield key, stream.value()
            elif key == under and stream.next_is("["):
                yield from ((None, stream.value()) for _ in stream.items("]"))
            else:
                stream.value()


# These concern the whole job, so they never count as the failure of one row.
STOPS_THE_JOB = (ManifestError, NotAllowedError, RemoteError)


class Finder:
    """Finds the files that a manifest names by relative paths, and allows its URLs or not."""

    def __init__(self, manifest: str, folders: list[str], allow_urls: bool) -> None:
        self._manifest, self._folders, self.allow_urls = manifest, folders, allow_urls
        self.is_remote = isinstance(manifest, Url)

    @classmethod
    def beside(cls, manifest: str, options: SourceOptions) -> "Finder":
        """In Common Voice's folders of clips, in the manifest's own, or in the working folder."""
        home = locations.parent(manifest)
        clips = [locations.join(home, name) for name in ("clips", "audios")]
        if isinstance(manifest, Url):
            return cls(manifest, [home, *clips], allow_urls=True)
        folders = [*filter(os.path.isdir, clips), home, os.getcwd()]
        return cls(manifest, folders, options.allow_urls)

    def allowed(self, name: str) -> str:
        """A Url if it is one, and otherwise as it is."""
        if isinstance(name, Url) or not locations.is_url(name):
            return name
        if not self.allow_urls:
            raise NotAllowedError(
                f"{self._manifest} names {Url(name)}, which is a URL, and was not fetched. "
                "If you trust it, set `allow_urls`."
            )
        return Url(name)

    def path_of(self, name: str) -> str:
        """If it is nowhere, where it should be: the job then says that it is missing."""
        if os.path.isabs(name) or locations.is_url(name):
            return self.allowed(name)
        name = _DATA_ROOT.sub("", name).removeprefix("./")
        if self.is_remote:
            return self._remote_path_of(name.replace("\\", "/"))
        paths = [os.path.join(folder, name) for folder in self._folders]
        if "\\" in name or not name.isascii():
            # Windows writes backslashes, and macOS may store an accent apart from its letter.
            relative = name.replace("\\", "/").removeprefix("./")
            spellings = (relative, normalize("NFC", relative), normalize("NFD", relative))
            paths += [os.path.join(folder, each) for each in spellings for folder in self._folders]
        return next(filter(os.path.exists, paths), paths[0])

    def _remote_path_of(self, name: str) -> str:
        """A request for each row would be slow, so the first file that is found decides for all."""
        if len(folders := self._folders) > 1:
            holding = (each for each in folders if locations.is_file(locations.join(each, name)))
            if found := next(holding, None):
                self._folders = [found]
        return locations.join(self._folders[0], name)
