"""`soundfile.read` for the hook, and the reading behind the other libraries' loaders.

It takes only undamaged files of the formats that the core decodes faster than libsndfile.
"""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from fastfeat import _core
from fastfeat._base.declared import one_of
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.instruction_set import isa
from fastfeat.compat._arrays import Array
from fastfeat.features.whisper_mel import FULL_SCALE

# From a file's rate to the first frame and the most frames to read.
Stretch = Callable[[int], tuple[int, int]]
ALL = 1 << 62

_DECLINED = "The audio is no undamaged 16-bit WAV, FLAC or MP3, or the stretch is not within it."


def read_frames(file: Any, stretch: Stretch, as_ffmpeg: bool = False) -> tuple[Array, int]:
    """What libsndfile gives for a path or a BytesIO: float32 (frames, channels), and the rate.

    With `as_ffmpeg`, it must be what ffmpeg gives too.
    """
    if type(file) is io.BytesIO and file.tell() == 0:
        source, is_path = file.getvalue(), False
    elif isinstance(file, str | os.PathLike) and os.path.isfile(file):
        source, is_path = os.fsencode(file), True
    else:
        raise InputError("The audio is not in a regular file or a BytesIO at its start.")
    suffix = source.rpartition(b".")[2].lower() if is_path else b""
    if suffix in (b"raw", b"ogg", b"opus"):  # soundfile takes the first to have no header.
        raise InputError(_DECLINED)
    isa()
    if not (found := _core.read_normalised_audio(source, is_path, stretch)):
        if suffix == b"flac" or source.startswith(b"fLaC"):
            return _read_other_flac(Path(file) if is_path else source, stretch)
        raise InputError(_DECLINED)
    frames, rate, length, is_lossy = found
    if is_lossy and as_ffmpeg and rate == 24000:  # ffmpeg ends one band at line 330, not 332.
        raise InputError("ffmpeg decodes MP3 at 24 kHz differently.")
    if is_lossy:  # Decoders trim different ends from files with odd headers.
        with soundfile.SoundFile(file if is_path else io.BytesIO(source)) as theirs:
            layout = theirs.format, theirs.frames, theirs.samplerate, theirs.channels
        if layout != ("MP3", length, rate, frames.shape[1]):
            raise InputError("libsndfile finds another length in this file.")
    return frames, rate


def _read_other_flac(source: Path | bytes, stretch: Stretch) -> tuple[Array, int]:
    """One of more than 16 bits, for example."""
    from fastfeat.io.audio.opening import open_audio

    with open_audio(source) as file:
        start, count = stretch(file.rate)
        if file.format != "flac" or start < 0:
            raise InputError(_DECLINED)
        samples = np.atleast_2d(file.read(start, None if count == ALL else start + count).samples)
    if file.warnings or not samples.size:
        raise InputError(_DECLINED)
    return np.divide(samples.T, FULL_SCALE, dtype=np.float32, order="C"), file.rate


def _read_integers(file: Any, start: int, count: int) -> tuple[Array, int]:
    from fastfeat.io.audio.reading import read_plain

    # libsndfile copies a WAV's integers as fast as we do.
    if isinstance(file, str | os.PathLike) and Path(file).suffix == ".flac" and count > 0:
        audio = os.path.isfile(file) and read_plain(file, start, None if count == ALL else count)
        if audio:
            return np.atleast_2d(audio.samples).T, audio.sample_rate
    raise OptionError("`dtype` is int16, which gains only for 16-bit FLAC files.")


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
    one_of("dtype", np.dtype(dtype).name, ("float32", "float64", "int16"))
    count = stop - start if stop is not None else frames if frames >= 0 else ALL
    if np.dtype(dtype) == np.int16:
        samples, rate = _read_integers(file, start, count)
    else:
        samples, rate = read_frames(file, lambda _: (start, count))
        samples = samples.astype(dtype, copy=False)
    if fill_value is not None and len(samples) < frames:
        filling = np.full((frames - len(samples), samples.shape[1]), fill_value, samples.dtype)
        samples = np.concatenate([samples, filling])
    return samples if always_2d or samples.shape[1] > 1 else samples[:, 0], rate
