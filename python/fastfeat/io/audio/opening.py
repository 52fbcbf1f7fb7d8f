"""Opens audio wherever it is: in a file, a part of one, memory, a stream or a wav.scp entry."""

import contextlib
import io
import os
import stat
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, BinaryIO

from fastfeat._base.errors import InputError, KeywordError
from fastfeat._base.locations import Url, open_ranges
from fastfeat._base.textfile import StrPath
from fastfeat.io.audio import formats, wav
from fastfeat.io.audio.decoder import Decoder
from fastfeat.io.audio.effects import apply_effect
from fastfeat.io.audio.file import AudioFile, naming_errors
from fastfeat.io.audio.known_commands import Effect, KnownCommand, is_for_the_program, known_command
from fastfeat.io.audio.window import BLOCK_BYTES, ByteWindow, Spool
from fastfeat.io.streams import Command, Reader, cut_short, in_folder, open_input
from fastfeat.io.tables.specifiers import parse_location

# Enough of a stream to tell any format by.
_JUDGED_BYTES = 1 << 14

AudioSource = StrPath | bytes | bytearray | memoryview | BinaryIO


def open_audio(
    source: Any, *, name: str | None = None, allow_pipes: bool = False, cwd: str | None = None
) -> AudioFile:
    """Any `AudioSource`. Text is an entry of a wav.scp, and `name` stands for the others."""
    if isinstance(source, str):
        return open_entry(source, allow_pipes=allow_pipes, cwd=cwd)
    if isinstance(source, os.PathLike):
        return open_path(in_folder(cwd, os.fsdecode(source)), name=name or os.fsdecode(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return open_bytes(source, name or "<bytes>")
    if isinstance(source, io.TextIOBase):
        raise KeywordError("The file is open for text. Open it with 'rb'.")
    if not hasattr(source, "read"):
        raise KeywordError(
            f"`source` must be a path, bytes or a binary file object, not {type(source).__name__}."
        )
    name = name or getattr(source, "name", None)
    name = name if isinstance(name, str) and name else "<file object>"
    with naming_errors(name):
        if getattr(source, "closed", False):
            raise InputError("The file is closed.")
        return open_stream(source, name)


def open_entry(entry: str, *, allow_pipes: bool = False, cwd: str | None = None) -> AudioFile:
    """The audio that an entry of a wav.scp names."""
    command = known_command(entry)
    may_run = isinstance(entry, Command) or (allow_pipes and not (command and command.effects))
    if command and not (may_run and is_for_the_program(command, cwd)):
        return open_known_command(command, entry, cwd)
    if isinstance(entry, Url):
        return open_path(entry)
    source, offset, part = parse_location(entry)
    with naming_errors(entry), contextlib.ExitStack() as resources:
        if part:
            raise InputError("A range applies to matrices and vectors, not to audio.")
        if source == "-" or source.endswith(("|", ".gz")):
            with open_input(source, allow_pipes=may_run, share_stdin=False, cwd=cwd) as stream:
                if offset is not None:
                    stream.seek(offset)
                    return open_archive_entry(stream, entry)
                window = _store(stream, entry, resources)
        else:
            window = _file_window(in_folder(cwd, source), entry, resources)
        if offset is None:
            return _open_window(window, entry, resources)
        return _own(entry, partial(_open_archived, window.part(offset)), resources)


def open_known_command(command: KnownCommand, entry: str, cwd: str | None) -> AudioFile:
    path = in_folder(cwd, command.path)
    if command.member:
        from fastfeat.io.packed import Members

        with naming_errors(entry):
            file = open_bytes(Members().find(command._replace(path=path), entry).read(), entry)
    elif command.format == "any" and (path.endswith(".gz") or parse_location(path).offset):
        file = open_entry(path)
    else:
        file = open_path(path, name=entry)
    if command.channel is not None:
        file.keep_channel(command.channel)
    return with_effects(file, command.effects)


def with_effects(file: AudioFile, effects: Sequence[Effect]) -> AudioFile:
    with contextlib.ExitStack() as on_failure:
        on_failure.enter_context(file)
        for effect in effects:
            file.wrap(partial(apply_effect, effect))
        on_failure.pop_all()
    return file


def open_path(
    path: StrPath, *, offset: int = 0, size: int | None = None, name: str | None = None
) -> AudioFile:
    """A file, or `size` bytes of it from `offset`. `name` stands for it in messages."""
    name = name or os.fsdecode(path)
    with naming_errors(name), contextlib.ExitStack() as resources:
        window = _file_window(path, name, resources).part(offset, size)
        return _open_window(window, name, resources)


def open_bytes(data: bytes | bytearray | memoryview, name: str) -> AudioFile:
    with naming_errors(name):
        return _open_window(ByteWindow.of_bytes(data), name, contextlib.ExitStack())


def open_stream(stream: Any, name: str) -> AudioFile:
    """The rest of a binary file object, which stays open. One that can seek is put back.

    As for `open_archive_entry`, it is for the caller to name the errors of opening.
    """
    with contextlib.ExitStack() as resources:
        if not _can_seek(stream):
            return _open_window(_store(stream, name, resources), name, resources)
        resources.callback(stream.seek, stream.tell())
        return _open_window(ByteWindow.of_rest(stream), name, resources)


def open_archive_entry(stream: Reader, name: str) -> AudioFile:
    """The WAV data that comes next in an archive, which is left at the entry after it."""
    header = wav.read_header(stream, in_archive=True)
    with contextlib.ExitStack() as resources:
        spool, left = resources.enter_context(contextlib.closing(Spool())), header.data_bytes
        while block := stream.read(min(left, BLOCK_BYTES)):
            spool.write(block)
            left -= len(block)
        return _own(name, partial(_open_whole_samples, header, spool.window()), resources)


def _can_seek(stream: Any) -> bool:
    if not (hasattr(stream, "readinto") and hasattr(stream, "seekable")):
        return False
    raw = getattr(stream, "raw", stream)
    if isinstance(raw, io.FileIO):
        return stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
    try:
        # What decompresses claims to seek, but may have a pipe beneath it.
        return not hasattr(raw, "fileobj") and stream.seekable()
    except AttributeError:
        return False


def _file_window(path: StrPath, name: str, resources: contextlib.ExitStack) -> ByteWindow:
    if "\0" in os.fsdecode(path):
        raise InputError("A file name cannot hold a NUL character.")
    if isinstance(path, Url):
        return ByteWindow.of_rest(resources.enter_context(open_ranges(path)))
    file = resources.enter_context(io.FileIO(path))
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode):
        return ByteWindow(file, 0, status.st_size)
    return _store(file, name, resources)


def _store(stream: Any, name: str, resources: contextlib.ExitStack) -> ByteWindow:
    start = b""
    while len(start) < _JUDGED_BYTES and (block := stream.read(_JUDGED_BYTES - len(start))):
        start += block
    if len(start) < _JUDGED_BYTES:
        return ByteWindow.of_bytes(start)
    formats.refuse_unless_audio(start, name)
    spool = resources.enter_context(contextlib.closing(Spool()))
    spool.write(start)
    while block := stream.read(BLOCK_BYTES):
        spool.write(block)
    return spool.window()


def _open_window(window: ByteWindow, name: str, resources: contextlib.ExitStack) -> AudioFile:
    return _own(name, partial(formats.open_decoder, window, name), resources)


def _own(name: str, reopen: Callable[[], Decoder], resources: contextlib.ExitStack) -> AudioFile:
    """The file takes the resources over."""
    file = AudioFile(name, reopen(), reopen)
    file.resources = resources.pop_all()
    return file


def _open_archived(rest: ByteWindow) -> Decoder:
    """WAV data that other entries may follow."""
    header = wav.read_header_at(rest, in_archive=True)
    return _open_whole_samples(header, rest.part(header.size, header.data_bytes))


def _open_whole_samples(header: wav.WavHeader, data: ByteWindow) -> Decoder:
    if header.layout and data.size < header.data_bytes < wav.TO_THE_END:
        raise cut_short()
    return wav.open_samples(header, data)
