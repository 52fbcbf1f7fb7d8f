"""Stands in for openai-whisper's `log_mel_spectrogram`, `pad_or_trim` and `load_audio`."""

import os
from typing import Any

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat import _whisper_frames
from fastfeat.compat._arrays import Array, is_tensor, require_cpu, tensor_if_possible, to_array
from fastfeat.features.whisper_mel import FFT_SIZE, HOP, RATE, limit_range

__all__ = ["load_audio", "log_mel_spectrogram", "pad_or_trim"]

SAMPLE_RATE, N_FFT, HOP_LENGTH, CHUNK_LENGTH = RATE, FFT_SIZE, HOP, 30
N_SAMPLES = CHUNK_LENGTH * SAMPLE_RATE
N_FRAMES = N_SAMPLES // HOP_LENGTH


def load_audio(file: str | os.PathLike[str], sr: int = SAMPLE_RATE) -> Array:
    """Any audio file as mono float32 in [-1, 1], at the rate `sr`."""
    from fastfeat.compat import _whisper_files

    return _whisper_files.load(os.fspath(file), sr)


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
    features = _whisper_frames.log_mels(_whisper_frames.standard_engine(n_mels), samples, padding)
    limit_range(features)
    return tensor_if_possible(features)
