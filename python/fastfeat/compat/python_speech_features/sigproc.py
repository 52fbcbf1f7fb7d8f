"""Stands in for `python_speech_features.sigproc`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, warn
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, cached, to_array
from fastfeat.features.plan import Log
from fastfeat.features.samples import as_signal

__all__ = [
    *("deframesig", "framesig", "logpowspec", "magspec"),
    *("powspec", "preemphasis", "round_half_up"),
]

Window = Callable[[int], ArrayLike]

_DECIBELS = Log.floored(1e-30, scale=10 / math.log(10))


def _rectangle(length: int) -> Array:
    return np.ones(length)


def round_half_up(number: float) -> int:
    """Halves go away from zero."""
    fraction, whole = math.modf(number)
    return int(whole) + int(2 * fraction)


def _samples(name: str, size: float) -> int:
    return whole_number(name, round_half_up(size), 1, 1 << 31)


def framesig(
    sig: ArrayLike, frame_len: float, frame_step: float, winfunc: Window = _rectangle
) -> Array:
    """Windowed frames, as (frames, frame_len). The last is filled up with zeros."""
    signal = as_signal(to_array("sig", sig))
    length, step = _samples("frame_len", frame_len), _samples("frame_step", frame_step)
    steps = max(math.ceil((len(signal) - length) / step), 0)
    padded = np.zeros(steps * step + length)
    padded[: len(signal)] = signal
    frames = np.lib.stride_tricks.sliding_window_view(padded, length)[::step]
    window = np.asarray(winfunc(length))
    return frames.copy() if (window == 1).all() else frames * window


def deframesig(
    frames: ArrayLike,
    siglen: int,
    frame_len: float,
    frame_step: float,
    winfunc: Window = _rectangle,
) -> Array:
    """Undo `framesig` by overlap and add. A `siglen` of 0 keeps the padding."""
    rows = to_array("frames", frames)
    length, step = _samples("frame_len", frame_len), _samples("frame_step", frame_step)
    if rows.ndim != 2 or rows.shape[1] != length:
        raise InputError(f"`frames` must be (frames, {length}), but its shape is {rows.shape}.")
    weight = np.asarray(winfunc(length)) + 1e-15
    pieces = math.ceil(length / step)
    sums, weights = np.zeros((2, len(rows) + pieces, step))
    for piece in range(pieces):
        columns = slice(piece * step, (piece + 1) * step)
        place = np.s_[piece : piece + len(rows), : len(weight[columns])]
        sums[place] += rows[:, columns]
        weights[place] += weight[columns]
    size = (len(rows) - 1) * step + length
    size = min(siglen, size) if siglen > 0 else size
    return sums.ravel()[:size] / weights.ravel()[:size]


def _spectra(frames: ArrayLike, size: int, spectrum: str, log: Log | None = None) -> Array:
    rows = to_array("frames", frames)
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"`frames` must be (frames, samples), but its shape is {rows.shape}.")
    if rows.shape[1] > whole_number("NFFT", size, 1, 1 << 31):
        warn(f"Frames of {rows.shape[1]} samples are cut to `NFFT`, {size}. Raise it.")
    window = np.full(min(rows.shape[1], size), 1 / math.sqrt(size) if spectrum == "power" else 1)
    framing = _stft.Framing(size, shift=rows.shape[1], slack=0)
    return _stft.stft_engine(framing, window, spectrum=spectrum, log=log).compute(rows.ravel())


def _result(spectra: Array, frames: ArrayLike) -> Array:
    """From numpy 2 on, the FFT of float32 is float32."""
    return spectra.astype(_real_type(np.asarray(frames).dtype), copy=False)


@cached
def _real_type(dtype: Any) -> Any:
    return np.fft.rfft(np.zeros(2, dtype)).real.dtype


def magspec(frames: ArrayLike, NFFT: int) -> Array:
    """The magnitude spectrum of each frame, as (frames, NFFT // 2 + 1)."""
    return _result(_spectra(frames, NFFT, "magnitude"), frames)


def powspec(frames: ArrayLike, NFFT: int) -> Array:
    """The power spectrum of each frame, divided by `NFFT`."""
    return _result(_spectra(frames, NFFT, "power"), frames)


def logpowspec(frames: ArrayLike, NFFT: int, norm: int = 1) -> Array:
    """`powspec` in decibels. With `norm`, the highest value of all is 0."""
    decibels = _spectra(frames, NFFT, "power", _DECIBELS)
    if norm:
        decibels -= decibels.max()
    return _result(decibels, frames)


def preemphasis(signal: Any, coeff: float = 0.95) -> Array:
    """Each sample but the first, less `coeff` times the one before."""
    return np.concatenate([signal[:1], signal[1:] - coeff * signal[:-1]], axis=None)
