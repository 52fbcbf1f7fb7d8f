"""Stands in for openai-whisper's `log_mel_spectrogram`, `pad_or_trim` and `load_audio`.

Other libraries have their own copies of its log-mel, and their modules build on this one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import FileError, InputError
from fastfeat.compat import _stft
from fastfeat.compat._arrays import (
    Array,
    cached,
    is_tensor,
    plain_tensor,
    require_cpu,
    tensor_if_possible,
    to_array,
)
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.plan import MAX_BANDS
from fastfeat.features.samples import to_native
from fastfeat.features.whisper_mel import FFT_SIZE, FULL_SCALE, HOP, RATE, limit_range, whisper_plan

__all__ = ["load_audio", "log_mel_spectrogram", "pad_or_trim"]

SAMPLE_RATE, N_FFT, HOP_LENGTH, CHUNK_LENGTH = RATE, FFT_SIZE, HOP, 30
N_SAMPLES = CHUNK_LENGTH * SAMPLE_RATE
N_FRAMES = N_SAMPLES // HOP_LENGTH
WHISPER_LOG = whisper_plan(80).log


@cached
def standard_engine(n_mels: int) -> Engine:
    """Like `engine_with`, it counts the last frame, which `log_mels` then drops."""
    plan = whisper_plan(whole_number("n_mels", n_mels, 1, MAX_BANDS))
    assert plan.filterbank is not None
    return engine_with(plan.filterbank, plan.fft_size, plan.shift)


def engine_with(
    filters: Array, n_fft: int, hop: int, centred: bool = True, window: Array | None = None
) -> Engine:
    """Whisper's stages with a library's own (mels, bins) filters and sizes."""
    window = _stft.named_window("hanning", n_fft, True) if window is None else window
    framing = _stft.centred_window(n_fft, hop, len(window), "reflect" if centred else None)
    return _stft.stft_engine(framing, window, filters, log=WHISPER_LOG)


def log_mels(engine: Engine, signals: Array, padding: int = 0, limited: bool = True) -> Array:
    """Of (..., samples) and `padding` zeros, as (..., mels, frames).

    With `limited`, each clip is floored at 80 dB below its own peak.
    """
    leading, size = signals.shape[:-1], signals.shape[-1] + max(padding, 0)
    frames = _stft.require_frames(engine, np.broadcast_to(0, (*leading, size)), dropped=1)
    features = np.empty((*leading, engine.plan.dim, frames), np.float32)
    for index in np.ndindex(leading):
        fill_log_mels(engine, signals[index], size, features[index], limited)
    return features


def fill_log_mels(engine: Engine, clip: Array, size: int, out: Array, limited: bool = True) -> None:
    """The clip is padded to `size` samples. The first frame of silence stands for the rest."""
    plan, sound = engine.plan, len(clip)
    if sound and not clip[-1]:
        sound = (clip != 0).tobytes().rfind(1) + 1
    if len(clip) < size:
        padded = np.empty(min(size, sound + 2 * (plan.fft_size + plan.shift)), np.float32)
        padded[:sound], padded[sound:] = clip[:sound], 0
        clip = padded
    count = min(max(sound - plan.offset, 0) // plan.shift + 2, out.shape[1])
    engine.run([FrameSpan(to_native(clip), out[:, :count].T, plan.offset, 0, 0, 1.0)])
    if limited:
        limit_range(out[:, :count])
    out[:, count:] = out[:, count - 1 : count].copy()


def _read_unconverted(path: str, rate: int) -> Array | None:
    """The samples of a file that ffmpeg would only decode. None for any other."""
    import soundfile

    from fastfeat.io.audio.opening import open_audio

    if not os.path.isfile(path):  # What is read from a pipe cannot be read again.
        return None
    try:
        info = soundfile.info(os.fsencode(path))
    except (soundfile.SoundFileError, TypeError):  # The second is for names that end in .raw.
        return None
    lossless = info.format in ("WAV", "FLAC") and info.subtype == "PCM_16"
    if not lossless or (info.channels, info.samplerate) != (1, rate):
        return None
    with open_audio(Path(path)) as file:
        samples = file.read().samples
    return samples / np.float32(FULL_SCALE) if len(samples) == info.frames else None


def _convert_with_ffmpeg(path: str, rate: int) -> Array:
    source = ["-nostdin", "-loglevel", "error", "-i", f"file:{path}"]
    target = ["-ac", "1", "-ar", str(rate), "-f", "s16le", "-"]
    done = subprocess.run(["ffmpeg", *source, *target], capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise FileError(f"{path}: ffmpeg cannot read it: {complaint}")
    return np.frombuffer(done.stdout, "<i2")


def load_audio(file: str | os.PathLike[str], sr: int = SAMPLE_RATE) -> Array:
    """Any audio file as mono float32 in [-1, 1], at the rate `sr`.

    Only ffmpeg resamples to Whisper's very samples, so it does the work where it exists.
    """
    from fastfeat.io.audio.reading import read_audio

    path = os.fspath(file)
    if (samples := _read_unconverted(path, sr)) is not None:
        return samples
    if shutil.which("ffmpeg"):
        whole = _convert_with_ffmpeg(path, sr)
    else:
        converted = read_audio(Path(path), sample_rate=sr, mono=True).samples
        whole = np.rint(converted).clip(-FULL_SCALE, FULL_SCALE - 1)
    return whole.astype(np.float32) / np.float32(FULL_SCALE)


def pad_or_trim(array: Any, length: int = N_SAMPLES, *, axis: int = -1) -> Any:
    """An array or tensor that is `length` long on `axis`: cut, or with zeros appended."""
    if array.shape[axis] == length:
        return array
    require(length >= 0, "length", length, "0 or more")
    shape, kept = list(array.shape), [slice(None)] * array.ndim
    shape[axis], kept[axis] = length, slice(min(length, array.shape[axis]))
    result = array.new_zeros(shape) if is_tensor(array) else np.zeros(shape, array.dtype)
    result[tuple(kept)] = array[tuple(kept)]
    return result


def log_mel_spectrogram(audio: Any, n_mels: int = 80, padding: int = 0, device: Any = None) -> Any:
    """Whisper's input, as (n_mels, frames), from a file or from 16 kHz samples in [-1, 1].

    `padding` zeros are appended first. The result is a tensor, as Whisper's is, or an array
    where torch is not installed.
    """
    require_cpu("device", "cpu" if device is None else device)
    require(n_mels in (80, 128), "n_mels", n_mels, "80 or 128")
    is_path = isinstance(audio, str | os.PathLike)
    samples = load_audio(audio) if is_path else to_array("audio", audio)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise InputError(
            "`audio` must be floats in [-1, 1], as (samples,) or (batch, samples), "
            f"but is {samples.dtype} of shape {samples.shape}."
        )
    if samples.shape[-1] + max(padding, 0) <= N_FFT // 2:
        raise InputError(f"`audio` needs over {N_FFT // 2} samples. Pass some `padding`.")
    features = log_mels(standard_engine(n_mels), samples, padding)
    if samples.ndim == 2:  # A batch shares one peak.
        limit_range(features)
    return tensor_if_possible(features)


def hooked_load_audio(file: str, sr: int = SAMPLE_RATE) -> Array:
    """Every conversion is left to the original's own call of ffmpeg."""
    if (samples := _read_unconverted(os.fspath(file), sr)) is None:
        raise InputError("Only 16-bit mono WAV and FLAC at the wanted rate need no ffmpeg.")
    return samples


def hooked_log_mel_spectrogram(
    audio: Any, n_mels: int = 80, padding: int = 0, device: Any = None
) -> Any:
    require_cpu("device", "cpu" if device is None else device)
    if isinstance(audio, str):
        audio = sys.modules["whisper.audio"].load_audio(audio)
    tensor = audio if is_tensor(audio) else sys.modules["torch"].from_numpy(audio)
    return log_mel_spectrogram(plain_tensor("audio", tensor), n_mels, padding)
