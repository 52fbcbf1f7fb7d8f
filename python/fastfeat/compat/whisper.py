"""Stands in for Whisper's `log_mel_spectrogram`."""

import functools
import os
from typing import Any

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat import _plans
from fastfeat.compat._arrays import Array, bins_by_frames, cached, require_cpu, to_array
from fastfeat.features.engine import Engine
from fastfeat.features.plan import Log, Plan

__all__ = ["log_mel_spectrogram"]

_RATE, _FFT_SIZE, _HOP = 16000, 400, 160


@cached
def _engine(n_mels: int) -> Engine:
    require(n_mels in (80, 128), "n_mels", n_mels, "80 or 128")
    corners = _plans.mel_corners(n_mels, 0, _RATE / 2, slaney=True)
    plan = Plan(
        shift=_HOP,
        offset=-_FFT_SIZE // 2,
        slack=0,  # Whisper drops the last frame.
        edges="reflect",
        window=_plans.periodic("hanning", _FFT_SIZE),
        fft_size=_FFT_SIZE,
        filterbank=_plans.linear_filters(corners, _FFT_SIZE, _RATE, equal_area=True),
        log=Log.floored(1e-10, scale=1 / (4 * np.log(10)), offset=1),  # (log10 + 4) / 4
    )
    return Engine(plan)


@functools.cache
def _torch() -> Any:
    try:
        import torch
    except ImportError:
        return None
    return torch


def _read(path: str | os.PathLike[str]) -> Array:
    from pathlib import Path

    from fastfeat.io.audio.reading import read_audio

    samples, rate = read_audio(Path(path))
    if rate != _RATE or samples.ndim != 1:
        raise InputError(
            f"`audio` names {path}, which is not 16 kHz mono. Whisper converts such files with "
            "ffmpeg, to other samples than ours would be: pass whisper.load_audio(path) instead."
        )
    return samples / np.float32(32768)


def log_mel_spectrogram(audio: Any, n_mels: int = 80, padding: int = 0, device: Any = None) -> Any:
    """Whisper's input, as (n_mels, frames), from a file or from 16 kHz samples in [-1, 1].

    `padding` zeros are appended first. The result is a tensor, as Whisper's is, or an array
    where torch is not installed.
    """
    require_cpu("device", device or "cpu")
    samples = _read(audio) if isinstance(audio, str | os.PathLike) else to_array("audio", audio)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise InputError(
            "`audio` must be floats in [-1, 1], as (samples,) or (batch, samples), "
            f"but is {samples.dtype} of shape {samples.shape}."
        )
    if padding > 0:
        samples = np.pad(samples, [(0, 0)] * (samples.ndim - 1) + [(0, padding)])
    if samples.shape[-1] <= _FFT_SIZE // 2:
        raise InputError(f"`audio` needs over {_FFT_SIZE // 2} samples. Pass some `padding`.")
    features = bins_by_frames(_engine(n_mels), samples)
    features.clip(features.max() - 2, np.inf, out=features)
    return _torch().from_numpy(features) if _torch() else features
