"""Whole audio in one call, with its warnings issued: for users, and for tables."""

import contextlib
import io
import math
import numbers
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import numpy as np

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, KeywordError, OptionError, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.io.audio import opening, shortcuts
from fastfeat.io.audio.clip import Audio, mix_down, pick_channel
from fastfeat.io.audio.file import AudioFile, naming_errors
from fastfeat.io.streams import Reader

AudioSource = StrPath | bytes | bytearray | memoryview | BinaryIO

_MOST_SECONDS = 1e9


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
    if audio := shortcuts.read_usual_stream(stream, in_archive):
        return audio
    with _with_warnings(_open_for_table(stream, name, in_archive)) as file:
        return file.read()


def decode_duration(stream: Reader, name: str, in_archive: bool) -> float:
    """In seconds. The samples are skipped where the file bears its header out."""
    with _with_warnings(_open_for_table(stream, name, in_archive)) as file:
        return file.duration()


def load_duration(entry: str) -> float:
    with _with_warnings(opening.open_entry(entry)) as file:
        return file.duration()


def _is_path(source: Any) -> bool:
    """Whether it surely is. Text may also be a command, or a place in an archive."""
    if isinstance(source, str):
        return source.endswith((".wav", ".flac"))
    return isinstance(source, os.PathLike)


def _open_source(source: Any, allow_pipes: bool) -> AudioFile:
    if isinstance(source, str):
        return opening.open_entry(source, allow_pipes=allow_pipes)
    if isinstance(source, os.PathLike):
        return opening.open_path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return opening.open_bytes(source, "<bytes>")
    if isinstance(source, io.TextIOBase):
        raise KeywordError("The file is open for text. Open it with 'rb'.")
    if not hasattr(source, "read"):
        raise KeywordError(
            f"`source` must be a path, bytes or a binary file object, not {type(source).__name__}."
        )
    name = getattr(source, "name", None)
    name = name if isinstance(name, str) and name else "<file object>"
    with naming_errors(name):
        if getattr(source, "closed", False):
            raise InputError("The file is closed.")
        return opening.open_stream(source, name)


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


def _at_rate(audio: Audio, rate: int) -> Audio:
    from fastfeat.features.resampler import resample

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
    allow_pipes: bool = True,
) -> Audio:
    """Read WAV, FLAC, NIST SPHERE, MP3, Ogg and more; with PyAV, also M4A, WebM and video.

    `source` is a path, a file's bytes, a binary file object, or text as in a wav.scp: a file,
    `archive:offset`, `-`, or a shell command that ends in `|`. Returns `(samples, sample_rate)`,
    with the samples on the int16 scale: (samples,) for one channel, else (channels, samples).

    `channel` picks one, from 0, and `mono` takes their mean. `offset` skips that many seconds, and
    `duration` is the most to read from there. `sample_rate` resamples, as `resample` does.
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

    is_whole_file = offset == 0 and duration is None and _is_path(source)
    if is_whole_file and (usual := shortcuts.read_usual_file(cast(StrPath, source))):
        audio, name = usual, str(source)
    else:
        with _with_warnings(_open_source(source, allow_pipes)) as file:
            audio, name = _read_stretch(file, offset, duration), file.name
    with naming_errors(name):
        if channel is not None:
            audio = pick_channel(audio, channel)
        elif mono:
            audio = mix_down(audio)
        if sample_rate is not None and sample_rate != audio.sample_rate:
            audio = _at_rate(audio, sample_rate)
    return audio
