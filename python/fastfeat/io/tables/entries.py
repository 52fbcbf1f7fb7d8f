"""The entries of archives and scp files, and the objects that they lead to."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import Any

from fastfeat._base.errors import FastfeatError, FileError, InputError, located
from fastfeat._base.textfile import decode, key_and_rest, stream_lines, without_bom
from fastfeat.io.audio.known_commands import KnownCommand, is_for_the_program, known_command
from fastfeat.io.objects.kinds import Decoder, Encoder, decoder_for
from fastfeat.io.objects.scalars import MAX_TOKEN_BYTES
from fastfeat.io.streams import (
    READ_ERRORS,
    NotAllowedError,
    Reader,
    in_folder,
    open_file,
    open_input,
    open_output,
    skip_spaces,
)
from fastfeat.io.tables.specifiers import parse_location, part_slices, split_location

MAX_OPEN_FILES = 16

_KEY = re.compile(rb"[^\0- \x7f]*")
_USUAL_KEY = re.compile(rb"([!-~]+) ")


def read_key(file: Reader) -> str | None:
    """The next key of an archive, or None at its end. Leaves the file at the object."""
    if usual := _USUAL_KEY.match(file.peek(1)):
        file.read(usual.end())
        return usual[1].decode()
    key = b""
    while not key:
        if not skip_spaces(file):
            return None
        key = read_word(file)
        if not key:
            break
        key = without_bom(key)
    after = file.peek(1)[:1]
    if not after:
        raise InputError(f"The archive ends inside a key ({decode(key[:40])}): it is cut short.")
    if after not in b" \t\r\n":
        raise InputError(
            f"Expected a key and a space, but found {(key[:20] + after)!r}. This is not a Kaldi "
            "archive, or it is corrupt, gzipped under another name than .gz, or UTF-16 text."
        )
    if after in b" \t":
        file.read(1)
    return decode(key)


def read_word(file: Reader) -> bytes:
    word = b""
    while (ahead := file.peek(1)) and (found := _KEY.match(ahead)):
        word += file.read(found.end())
        if len(word) > MAX_TOKEN_BYTES:
            raise InputError(
                f"A key is longer than {MAX_TOKEN_BYTES} bytes: this is not an archive."
            )
        if found.end() < len(ahead):
            break
    return word


def archive_entries(file: Reader, name: str, decoder: Decoder) -> Iterator[tuple[str, Any]]:
    key: str | None = None
    while True:
        previous, key = key, None
        try:
            if (key := read_key(file)) is None:
                return
            value = decoder(file, name, True)
        except READ_ERRORS as error:
            place = f"entry {key}" if key else f"after entry {previous}" if previous else "start"
            raise located(f"{name}, {place}", error) from None
        yield key, value


def script_lines(file: Reader, name: str) -> Iterator[tuple[str, str, int]]:
    """The key, the location (empty if it is missing) and the number of each line."""
    for number, line in stream_lines(file, name):
        yield *key_and_rest(line), number


@contextlib.contextmanager
def open_table_file(source: str, allow_pipes: bool, cwd: str | None = None) -> Iterator[Reader]:
    """Like open_input, with the table's name on its errors. The block places its own."""
    location, placed = parse_location(source), None
    try:
        with open_input(location.source, allow_pipes=allow_pipes, cwd=cwd) as file:
            if location.offset:
                file.seek(location.offset)
            try:
                yield file
            except FastfeatError as error:
                placed = error
                raise
    except READ_ERRORS as error:
        raise (error if error is placed else located(source, error)) from None


class Loader:
    """Reads objects by location, keeping a bounded number of archives open.

    A thread takes a file out of the pool while it reads, so no two share a position.
    """

    def __init__(self, decoder: Decoder, allow_pipes: bool = False, cwd: str | None = None) -> None:
        self._decoder, self._allow_pipes, self._cwd = decoder, allow_pipes, cwd
        self._idle: dict[str, Reader] = {}

    def load(self, text: str) -> Any:
        source, offset, part = split_location(text)
        if not source:
            raise InputError("The key has no file or command after it.")
        try:
            if offset is None and (command := self._known_command(source)):
                value = self._decode_known(command, source)
            elif offset is None:
                with open_input(
                    source, allow_pipes=self._allow_pipes, share_stdin=False, cwd=self._cwd
                ) as file:
                    value = self._decoder(file, source, False)
            else:
                value = self.load_at(source, offset)
            if part:
                value = value[part_slices(part, getattr(value, "shape", ()))].copy()
            return value
        except READ_ERRORS as error:
            is_placed = isinstance(error, NotAllowedError) or str(error).startswith(text)
            raise (error if is_placed else located(text, error)) from None

    def _known_command(self, source: str) -> KnownCommand | None:
        command = known_command(source)
        is_run = command and self._allow_pipes and is_for_the_program(command, self._cwd)
        return None if is_run else command

    def _decode_known(self, command: KnownCommand, line: str) -> Any:
        """What the decoder would make of the command's output."""
        from fastfeat.io.audio import reading

        if command.member and not command.effects:
            from fastfeat.io.packed import Members

            member = Members().find(command._replace(path=in_folder(self._cwd, command.path)), line)
            return self._decoder(Reader(io.BytesIO(member.read())), line, False)
        is_duration = self._decoder is reading.decode_duration
        if is_duration or self._decoder in (decoder_for("auto"), decoder_for("wav")):
            return reading.read_known_command(command, line, self._cwd, is_duration)
        with open_input(line, allow_pipes=self._allow_pipes, cwd=self._cwd) as file:
            return self._decoder(file, line, False)

    def load_at(self, path: str, offset: int) -> Any:
        try:
            file = self._idle.pop(path, None) or open_file(in_folder(self._cwd, path))
        except FileNotFoundError as error:
            raise FileError(
                f"{error.strerror}. If the data directory was moved, fix-data-dir repairs its "
                "paths. If the archives were made again, this scp is out of date."
            ) from None
        try:
            file.seek(offset)
            if not file.peek(1):
                raise InputError(
                    "The offset is past the end: the archive is cut, or the scp stale."
                )
            return self._decoder(file, path, True)
        finally:
            if self._idle.setdefault(path, file) is not file:
                file.close()
            if len(self._idle) > MAX_OPEN_FILES:
                self._close(list(self._idle)[:1])

    def close(self) -> None:
        self._close(list(self._idle))

    __del__ = close

    def _close(self, paths: list[str]) -> None:
        for path in paths:
            if file := self._idle.pop(path, None):
                file.close()


def read_object(source: str, kind: str | Decoder) -> Any:
    """The one object in a file, `file:offset`, `-` or `command |` that the user typed."""
    return Loader(decoder_for(kind), allow_pipes=True).load(source)


def write_object(
    target: str,
    value: Any,
    encoder: Encoder,
    text: bool = False,
    *,
    allow_pipes: bool = True,
    cwd: str | None = None,
) -> None:
    buffers = encoder(value, text)
    try:
        with open_output(target, allow_pipes=allow_pipes, cwd=cwd) as file:
            file.writelines(buffers)
    except READ_ERRORS as error:
        raise located(target, error) from None
