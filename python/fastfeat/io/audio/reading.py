"""Whole audio in one call, with its warnings issued: for users, and for tables."""

import contextlib
import io
import math
import numbers
import os
import struct
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from fastfeat import _core
from fastfeat._base import locations
from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, KeywordError, OptionError, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.features.resampler import resample
from fastfeat.io.audio import opening
from fastfeat.io.audio.clip import Audio, check_channel, from_frames, mix_down, pick_channel
from fastfeat.io.audio.file import AudioFile, naming_errors
from fastfeat.io.audio.known_commands import KnownCommand
from fastfeat.io.audio.opening import AudioSource
from fastfeat.io.streams import TRUSTED_BYTES, Reader, in_folder, read_array

_MOST_SECONDS = 1e9
_MOST_PLAIN_SAMPLES = 1 << 23
_PLAIN_HEADER = struct.Struct("<4sI16sI4x8sI")
_PLAIN_FIELDS = (b"RIFF", b"WAVEfmt \20\0\0\0\1\0\1\0", b"\2\0\20\0data")


def read_plain(path: StrPath, start: int = 0, count: int | None = None) -> Audio | None:
    """16-bit WAV or FLAC in one call to the core. None for all else, and for a range not within."""
    # A name that cannot be encoded, or a wrong FASTFEAT_ISA.
    with contextlib.suppress(ValueError):
        if b"\0" not in (name := os.fsencode(path)):
            found = _core.read_plain_audio(name, start, count, _MOST_PLAIN_SAMPLES)
            return found and from_frames(*found)
    return None


def _read_plain_stream(stream: Reader, in_archive: bool) -> Audio | None:
    """A plain file that was opened by name, or mono 16-bit WAV in an archive."""
    if not in_archive:
        name = stream.name if isinstance(stream.raw, io.FileIO) and stream.seekable() else None
        is_path = isinstance(name, str) and name != "<stdin>"
        return read_plain(stream.name) if is_path and stream.tell() == 0 else None
    if len(start := stream.peek(1)) < _PLAIN_HEADER.size:
        return None
    magic, total, layout, rate, rest, size = _PLAIN_HEADER.unpack_from(start)
    is_plain = (magic, layout, rest) == _PLAIN_FIELDS and total == size + 36 and size % 2 == 0
    if not (is_plain and 0 < size <= TRUSTED_BYTES and 0 < rate < 1 << 31):
        return None
    stream.read(_PLAIN_HEADER.size)
    return Audio(read_array(stream, (size // 2,), np.dtype(np.int16)), rate)


@contextlib.contextmanager
def _with_warnings(file: AudioFile) -> Iterator[AudioFile]:
    with file:
        yield file
    for sentence in file.warnings:
        warn(sentence)


def _open_for_table(stream: Reader, name: str, in_archive: bool) -> AudioFile:
    """Its errors have no name in front, since a table puts its own place there."""
    with naming_errors(None):
        file = (opening.open_archive_entry if in_archive else opening.open_stream)(stream, name)
    file.place = None
    return file


def decode_audio(stream: Reader, name: str, in_archive: bool) -> Audio:
    if audio := _read_plain_stream(stream, in_archive):
        return audio
    with _with_warnings(_open_for_table(stream, name, in_archive)) as file:
        return file.read()


def decode_duration(stream: Reader, name: str, in_archive: bool) -> float:
    """In seconds. The samples are skipped where the file bears its header out."""
    with _with_warnings(_open_for_table(stream, name, in_archive)) as file:
        return file.duration()


def read_known_command(
    command: KnownCommand, line: str, cwd: str | None, duration_only: bool
) -> Audio | float:
    """For a table, as the two above."""
    if command.format == "flac" and (audio := read_plain(in_folder(cwd, command.path))):
        return audio.duration if duration_only else audio
    with _with_warnings(opening.open_known_command(command, line, cwd)) as file:
        return file.duration() if duration_only else file.read()


def _is_path(source: Any) -> bool:
    """Whether it surely is. Text may also be a command, or a place in an archive."""
    if isinstance(source, str):
        return source.endswith((".wav", ".flac")) and not isinstance(source, locations.Url)
    return isinstance(source, os.PathLike)


def _check_seconds(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real):
        raise KeywordError(f"`{name}` must be a number of seconds, not {value!r}.")
    if not 0 <= float(value) <= _MOST_SECONDS:
        raise OptionError(f"`{name}` is {value}, but must be from 0 to {_MOST_SECONDS:g} seconds.")


def _read_stretch(file: AudioFile, offset: float, duration: float | None) -> Audio:
    start = math.floor(float(offset) * file.rate + 0.5)
    stop = None if duration is None else start + math.floor(float(duration) * file.rate + 0.5)
    if stop == start:
        raise OptionError(f"`duration` is {duration}, which is less than one sample.")
    if not (audio := file.read(start, stop)).samples.size:
        problem = (
            f"`offset` is {float(offset):g} s, but the audio lasts only {file.duration():g} s."
        )
        raise located(file.name, InputError(problem))
    return audio


def at_rate(audio: Audio, rate: int) -> Audio:
    if audio.samples.ndim == 1:
        return Audio(resample(audio.samples, audio.sample_rate, rate), rate)
    return Audio(np.stack([resample(row, audio.sample_rate, rate) for row in audio.samples]), rate)


@public
def read_audio(
    source: AudioSource,
    *,
    channel: int | None = None,
    mono: bool = False,
    offset: float = 0.0,
    duration: float | None = None,
    sample_rate: int | None = None,
    allow_pipes: bool = False,
) -> Audio:
    """Read WAV, FLAC, MP3, Opus, Vorbis, NIST SPHERE and more; with PyAV, also M4A and video.

    Parameters
    ----------
    source : path, str, bytes or binary file object
        Text is read as in a wav.scp: a file, a URL, `archive:offset`, `-`, or a command.
    channel : int, optional
        Take this one, counted from 0.
    mono : bool
        Take the mean of the channels, with any of opposite polarity inverted first.
    offset, duration : float
        Where to start, and the most to read, in seconds. The samples equal the same stretch of
        the whole.
    sample_rate : int, optional
        Resample to this rate.
    allow_pipes : bool
        Let text that ends in `|` run as a shell command.

    Returns
    -------
    Audio
        The samples on the int16 scale, as (samples,) or (channels, samples), and their rate.
    """
    if channel is not None:
        channel = whole_number("channel", channel, 0, 65535)
        if mono:
            raise OptionError("Pass `channel` or `mono`, not both.")
    if isinstance(sample_rate, float) and sample_rate.is_integer():
        sample_rate = int(sample_rate)
    if sample_rate is not None:
        sample_rate = whole_number("sample_rate", sample_rate, 1, 1 << 24)
    _check_seconds("offset", offset)
    if duration is not None:
        _check_seconds("duration", duration)

    if isinstance(source, str):
        source = locations.parse(source)
    is_whole_file = offset == 0 and duration is None and _is_path(source)
    if is_whole_file and (audio := read_plain(cast(StrPath, source))):
        if channel is not None or mono:
            with naming_errors(str(source)):
                audio = mix_down(audio) if channel is None else pick_channel(audio, channel)
        is_right = not sample_rate or sample_rate == audio.sample_rate
        return audio if is_right else at_rate(audio, cast(int, sample_rate))
    with _with_warnings(opening.open_audio(source, allow_pipes=allow_pipes)) as file:
        if channel is not None:
            with naming_errors(file.name):
                check_channel(channel, file.channels)
        file.convert(sample_rate, mono)
        if channel is not None:
            file.keep_channel(channel)
        return _read_stretch(file, offset, duration)
