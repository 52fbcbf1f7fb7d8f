"""Stands in for `librosa.feature.melspectrogram` and `librosa.feature.mfcc`."""

import sys
from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import InputError, KeywordError, OptionError, warn
from fastfeat.compat import _plans
from fastfeat.compat._arrays import Array, Frozen, cached, to_array
from fastfeat.compat._stft import bins_by_frames
from fastfeat.features import weights
from fastfeat.features.engine import Engine
from fastfeat.features.plan import Log, Plan, check_fft_size

__all__ = ["feature", "melspectrogram", "mfcc"]

feature = sys.modules[__name__]  # So that `librosa.feature.mfcc` works after one changed import.

_BANK_DEFAULTS: dict[str, Any] = {
    "n_mels": 128,
    "fmin": 0.0,
    "fmax": None,
    "htk": False,
    "norm": "slaney",
}
_DECIBELS = Log.floored(1e-10, scale=10 / np.log(10))
_TOP_DB = 80
_UNSUPPORTED_PADDING = ("wrap", "maximum", "mean", "median", "minimum", "empty")


@cached
def _filters(
    sr: float, n_fft: int, n_mels: int, fmin: float, fmax: float | None, htk: bool, norm: Any
) -> Array:
    check_fft_size(n_fft)
    corners = _plans.mel_corners(int(n_mels), fmin, sr / 2 if fmax is None else fmax, not htk)
    filters = weights.linear_filters(corners, n_fft, sr, equal_area=norm == "slaney")
    if norm not in ("slaney", None):
        require(not isinstance(norm, str), "norm", norm, '"slaney", None or a number')
        lengths = np.linalg.norm(filters, norm, axis=1, keepdims=True)
        filters /= np.where(lengths > 0, lengths, 1)
    if not filters.any(axis=1).all():
        warn("Some mel filters are empty. Lower `n_mels`, or raise `n_fft` or `fmax`.")
    return filters


def _window(window: Any, length: int) -> Array:
    if isinstance(window, Frozen):
        require(window.thaw().shape == (length,), "window", "an array", f"{length} long")
        return window.thaw()
    if window == "hann" and length > 1:
        return weights.periodic("hanning", length)
    from scipy.signal import get_window  # librosa's names are scipy's.

    return get_window(window, length)


@cached
def _engine(
    bank: tuple[Any, ...], stft: tuple[Any, ...], window: Any, power: float, log: Log | None
) -> Engine:
    n_fft, hop, length, centred, pad_mode = stft
    framing = _plans.stft_framing(n_fft, hop, centred, pad_mode)
    # The power does not depend on where in the frame a shorter window stands.
    framing["offset"] += (n_fft - whole_number("win_length", length, 1, n_fft)) // 2
    plan = Plan(
        **framing,
        window=_window(window, length),
        fft_size=n_fft,
        spectrum="power" if power == 2 else "magnitude",
        filterbank=_filters(*bank) if power in (1, 2) else None,
        log=log if power in (1, 2) else None,
    )
    return Engine(plan)


def _signal(y: Any, n_fft: int, center: bool, pad_mode: Any) -> tuple[Array, bool]:
    """Also returns whether the core is still to pad it."""
    if y is None:
        raise OptionError("Pass the audio as `y`, or a spectrogram as `S`.")
    signal = to_array("y", y)
    if signal.dtype.kind != "f" or not signal.ndim:
        raise InputError(f"`y` must be an array of floats, but is {signal.dtype}{signal.shape}.")
    if not center and signal.shape[-1] < n_fft:
        raise InputError(f"`y` has {signal.shape[-1]} samples, fewer than `n_fft`, {n_fft}.")
    if not center or pad_mode in _plans.EDGES:
        return signal, center
    require(pad_mode not in _UNSUPPORTED_PADDING, "pad_mode", pad_mode, "one that librosa takes")
    return np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(n_fft // 2,) * 2], pad_mode), False


def _mel(
    log: Log | None,
    *,
    y: Any,
    sr: float,
    S: Any = None,
    n_fft: int = 2048,
    hop_length: int | None = 512,
    win_length: int | None = None,
    window: Any = "hann",
    center: bool = True,
    pad_mode: Any = "constant",
    power: float = 2.0,
    dtype: Any = np.float32,
    **bank_options: Any,
) -> Array:
    if unknown := bank_options.keys() - _BANK_DEFAULTS.keys():
        raise KeywordError(f"There is no argument `{min(unknown)}`.")
    choices = (_BANK_DEFAULTS | bank_options).values()
    if S is not None:
        spectra = to_array("S", S)
        if n_fft is None or n_fft // 2 + 1 != spectra.shape[-2]:
            n_fft = 2 * (spectra.shape[-2] - 1)
        return _filters(sr, n_fft, *choices).astype(dtype) @ spectra

    signal, centred = _signal(y, whole_number("n_fft", n_fft, 1, 1 << 31), center, pad_mode)
    length = n_fft if win_length is None else win_length
    stft = (n_fft, length // 4 if hop_length is None else hop_length, length, centred, pad_mode)
    if callable(window) or isinstance(window, np.ndarray | list):
        window = Frozen(window(length) if callable(window) else window)
    bank: tuple[Any, ...] = (sr, n_fft, *choices)
    bands = bins_by_frames(_engine(bank, stft, window, power, log), signal)
    if power not in (1, 2):
        bands = _filters(*bank) @ bands.astype(float) ** power
        bands = log.scale * np.log(np.maximum(bands, log.floor)) if log else bands
    return bands.astype(np.result_type(signal.dtype, dtype, np.float32), copy=False)


def melspectrogram(
    *,
    y: Any = None,
    sr: float = 22050,
    S: Any = None,
    n_fft: int = 2048,
    hop_length: int = 512,
    win_length: int | None = None,
    window: Any = "hann",
    center: bool = True,
    pad_mode: Any = "constant",
    power: float = 2.0,
    **kwargs: Any,
) -> Array:
    """The mel spectrogram of `y`, or of the spectrogram `S`, as (..., n_mels, frames)."""
    arguments = dict(locals())
    return _mel(None, **arguments.pop("kwargs"), **arguments)


@cached
def _cepstra(bands: int, n_mfcc: int, dct_type: int, norm: str | None, lifter: float) -> Array:
    require(lifter >= 0, "lifter", lifter, "0 or more")
    rows = min(whole_number("n_mfcc", n_mfcc, 1, 1 << 31), bands)
    if (dct_type, norm) == (2, "ortho"):
        matrix = weights.dct(rows, bands)
    else:
        from scipy.fft import dct

        matrix = dct(np.eye(bands), dct_type, axis=0, norm=norm)[:rows]
    return matrix * weights.lifter(rows + 1, lifter)[1:, None]  # librosa counts from 1.


def mfcc(
    *,
    y: Any = None,
    sr: float = 22050,
    S: Any = None,
    n_mfcc: int = 20,
    dct_type: int = 2,
    norm: str | None = "ortho",
    lifter: float = 0,
    mel_norm: Any = "slaney",
    **kwargs: Any,
) -> Array:
    """The MFCCs of `y`, or of the log mel spectrogram `S`, as (..., n_mfcc, frames)."""
    if S is None:
        decibels = _mel(_DECIBELS, y=y, sr=sr, norm=mel_norm, **kwargs)
        decibels.clip(decibels.max(initial=-np.inf) - _TOP_DB, np.inf, out=decibels)
    else:
        decibels = to_array("S", S)
    matrix = _cepstra(decibels.shape[-2], n_mfcc, dct_type, norm, lifter)
    return matrix.astype(np.result_type(decibels.dtype, np.float32)) @ decibels
