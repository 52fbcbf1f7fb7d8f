"""`soundfile.read` for the hook, and the reading behind the other libraries' loaders.

It takes only the formats that the core decodes faster than libsndfile, and only sound files.
"""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from fastfeat._base.declared import one_of
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat._arrays import Array
from fastfeat.io.audio.clip import Audio
from fastfeat.io.audio.opening import open_audio
from fastfeat.io.audio.reading import read_plain

# The first frame and the number of frames, which is negative for all; or these for a file's rate.
Stretch = tuple[int, int] | Callable[[int], tuple[int, int]]
WHOLE = (0, -1)

_FULL_SCALE = 32768
_COMPRESSED_STARTS = (b"fLaC", b"ID3", b"\xff")
_OTHER_FORMAT = "The audio is not 16-bit WAV, FLAC or MP3, so fastfeat is no faster."


def _bounds(stretch: Stretch, rate: int = 0) -> tuple[int, int | None]:
    start, count = stretch(rate) if callable(stretch) else stretch
    if start < 0 or count == 0:
        raise OptionError("The stretch is empty, or is counted from the end.")
    return start, None if count < 0 else count


def decode(file: Any, stretch: Stretch) -> Audio:
    """The frames that libsndfile would give, from a path or a BytesIO, on the int16 scale."""
    if type(file) is io.BytesIO and file.tell() == 0:
        return _decode_compressed(data := file.getvalue(), data, stretch)
    if not (isinstance(file, str | os.PathLike) and os.path.isfile(file)):
        raise InputError("The audio is not in a regular file or a BytesIO at its start.")
    suffix = os.fsdecode(file)[-4:].lower()
    if suffix == ".raw":  # soundfile takes such a file to have no header.
        raise InputError(_OTHER_FORMAT)
    if callable(stretch) and suffix == ".wav" and (first := read_plain(file, 0, 1)):
        stretch = stretch(first.sample_rate)
    if (
        not callable(stretch)
        and suffix != ".mp3"
        and (audio := read_plain(file, *_bounds(stretch)))
    ):
        return audio
    if suffix == ".wav":
        raise InputError(_OTHER_FORMAT)
    with open(file, "rb", buffering=0) as opened:
        return _decode_compressed(Path(file), opened.read(4), stretch)


def _decode_compressed(source: Path | bytes, start: bytes, stretch: Stretch) -> Audio:
    if not start.startswith(_COMPRESSED_STARTS):
        raise InputError(_OTHER_FORMAT)
    with open_audio(source) as decoder:
        if decoder.format not in ("flac", "mp3"):
            raise InputError(_OTHER_FORMAT)
        first, count = _bounds(stretch, decoder.rate)
        audio = decoder.read(first, None if count is None else first + count)
        layout = decoder.count_samples(), decoder.rate, decoder.channels
    if decoder.warnings or not audio.samples.size:
        raise InputError("The file is damaged, or ends before the stretch.")
    if decoder.format == "mp3":  # Decoders trim different ends from files with odd headers.
        with soundfile.SoundFile(
            io.BytesIO(source) if isinstance(source, bytes) else source
        ) as theirs:
            if (theirs.frames, theirs.samplerate, theirs.channels) != layout:
                raise InputError("libsndfile finds another length in this MP3 file.")
    return audio


def read_frames(file: Any, dtype: Any, stretch: Stretch) -> tuple[Array, int]:
    """As C-ordered (frames, channels), and the rate. Floats are in [-1, 1]."""
    samples, rate = decode(file, stretch)
    frames, dtype = np.atleast_2d(samples).T, np.dtype(dtype)
    one_of("dtype", dtype.name, ("float32", "float64", "int16"))
    if dtype.kind == "f":
        out = frames if frames.dtype == dtype else None
        frames = np.multiply(frames, 1 / _FULL_SCALE, out=out, dtype=dtype)
    elif frames.dtype != dtype:
        raise OptionError("`dtype` is int16, but the audio has more bits.")
    return np.ascontiguousarray(frames), rate


def hooked_read(
    file: Any,
    frames: int = -1,
    start: int = 0,
    stop: int | None = None,
    dtype: Any = "float64",
    always_2d: bool = False,
    fill_value: float | None = None,
    out: Any = None,
    samplerate: int | None = None,
    channels: int | None = None,
    format: str | None = None,
    subtype: str | None = None,
    endian: str | None = None,
    closefd: bool = True,
) -> tuple[Array, int]:
    if any(each is not None for each in (out, samplerate, channels, format, subtype, endian)):
        raise OptionError("`out`, or the layout of a raw file, is given.")
    if stop is not None and (frames >= 0 or stop <= start):
        raise OptionError("`stop` is not after `start`, or `frames` is given too.")
    count = frames if stop is None else stop - start
    samples, rate = read_frames(file, dtype, (start, count))
    if fill_value is not None and len(samples) < frames:
        filling = np.full((frames - len(samples), samples.shape[1]), fill_value, samples.dtype)
        samples = np.concatenate([samples, filling])
    return samples if always_2d or samples.shape[1] > 1 else samples[:, 0], rate
