"""Audio files as Whisper reads them: through ffmpeg, to 16-bit mono."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import soundfile

from fastfeat._base.errors import FileError
from fastfeat.compat._arrays import Array
from fastfeat.features.whisper_mel import FULL_SCALE
from fastfeat.io.audio.reading import read_audio


def read_unconverted(path: str, rate: int) -> Array | None:
    """The samples of a file that ffmpeg would only decode. None for any other."""
    if not os.path.isfile(path):  # What is read from a pipe cannot be read again.
        return None
    try:
        info = soundfile.info(os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):  # The second is for names that end in .raw.
        return None
    lossless = info.format in ("WAV", "FLAC") and info.subtype == "PCM_16"
    if not lossless or (info.channels, info.samplerate) != (1, rate):
        return None
    samples = read_audio(Path(path)).samples
    return samples / np.float32(FULL_SCALE) if len(samples) == info.frames else None


def load(path: str, rate: int) -> Array:
    """Only ffmpeg resamples to Whisper's very samples, so it does the work where it exists."""
    if (samples := read_unconverted(path, rate)) is not None:
        return samples
    if shutil.which("ffmpeg"):
        whole = _convert_with_ffmpeg(path, rate)
    else:
        converted = read_audio(Path(path), sample_rate=rate, mono=True).samples
        whole = np.rint(converted).clip(-FULL_SCALE, FULL_SCALE - 1)
    return whole.astype(np.float32) / np.float32(FULL_SCALE)


def _convert_with_ffmpeg(path: str, rate: int) -> Array:
    source = ["-nostdin", "-loglevel", "error", "-i", f"file:{path}"]
    target = ["-ac", "1", "-ar", str(rate), "-f", "s16le", "-"]
    done = subprocess.run(["ffmpeg", *source, *target], capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise FileError(f"{path}: ffmpeg cannot read it: {complaint}")
    return np.frombuffer(done.stdout, "<i2")
