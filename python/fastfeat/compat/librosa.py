"""Stands in for `librosa.feature.melspectrogram` and `librosa.feature.mfcc`.

The hook also covers `librosa.load` and `librosa.resample`.
"""

import functools
import math
import sys
from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import InputError, KeywordError, OptionError, warn
from fastfeat.compat import _filters, _stft
from fastfeat.compat._arrays import Array, Frozen, cached, to_array
from fastfeat.features import weights
from fastfeat.features.plan import Log, check_fft_size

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
_UNSUPPORTED_PADDING = ("wrap", "maximum", "mean", "median", "minimum", "empty")


@cached
def mel_filters(
    sr: float, n_fft: int, n_mels: int, fmin: float, fmax: float | None, htk: bool, norm: Any
) -> Frozen:
    check_fft_size(n_fft)
    corners = _stft.mel_corners(int(n_mels), fmin, sr / 2 if fmax is None else fmax, not htk)
    filters = weights.linear_filters(corners, n_fft, sr, equal_area=norm == "slaney")
    if norm not in ("slaney", None):
        require(not isinstance(norm, str), "norm", norm, '"slaney", None or a number')
        lengths = np.linalg.norm(filters, norm, axis=1, keepdims=True)
        filters /= np.where(lengths > 0, lengths, 1)
    if not filters.any(axis=1).all():
        warn("Some mel filters are empty. Lower `n_mels`, or raise `n_fft` or `fmax`.")
    return Frozen(filters)


@cached
def _named_window(name: Any, length: int) -> Array:
    if name == "hann" and length > 1:
        return weights.periodic("hanning", length)
    from scipy.signal import get_window  # librosa's names are scipy's.

    return get_window(name, length)


def _window(window: Any, length: int) -> Array:
    if not (callable(window) or isinstance(window, np.ndarray | list)):
        return _named_window(window, length)
    values = np.asarray(window(length) if callable(window) else window)
    require(values.shape == (length,), "window", "an array", f"{length} long")
    return values


def _signal(y: Any, n_fft: int, center: bool, pad_mode: Any) -> tuple[Array, bool]:
    """Also returns whether the core is still to pad it."""
    if y is None:
        raise OptionError("Pass the audio as `y`, or a spectrogram as `S`.")
    signal = to_array("y", y)
    if signal.dtype.kind != "f" or not signal.ndim:
        raise InputError(f"`y` must be an array of floats, but is {signal.dtype}{signal.shape}.")
    if not center and signal.shape[-1] < n_fft:
        raise InputError(f"`y` has {signal.shape[-1]} samples, fewer than `n_fft`, {n_fft}.")
    if not center or pad_mode in _stft.EDGES:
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
        return mel_filters(sr, n_fft, *choices).thaw().astype(dtype) @ spectra

    signal, centred = _signal(y, whole_number("n_fft", n_fft, 1, 1 << 31), center, pad_mode)
    length = n_fft if win_length is None else win_length
    hop = length // 4 if hop_length is None else hop_length
    framing = _stft.centred_window(n_fft, hop, length, pad_mode if centred else None)
    filters = mel_filters(sr, n_fft, *choices)
    stages: dict[str, Any] = {"filters": filters, "log": log} if power in (1, 2) else {}
    spectrum = "power" if power == 2 else "magnitude"
    engine = _stft.stft_engine(framing, _window(window, length), spectrum=spectrum, **stages)
    bands = _stft.bins_by_frames(engine, signal)
    if power not in (1, 2):
        bands = filters.thaw() @ bands.astype(float) ** power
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


def _is_before_version_1() -> bool:
    version = getattr(sys.modules.get("librosa"), "__version__", None) or _installed_version()
    return version.startswith("0.")


@functools.cache
def _installed_version() -> str:
    from importlib import metadata

    return next((each.version for each in metadata.distributions(name="librosa")), "")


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
    ref: float = 1.0,
    top_db: float | None = 80.0,
    **kwargs: Any,
) -> Array:
    """The MFCCs of `y`, or of the log mel spectrogram `S`, as (..., n_mfcc, frames).

    The floor, `top_db` below the peak, is each clip's own, as in librosa 1. Where librosa 0 is
    installed, a batch shares one peak, as it does there.
    """
    if S is None:
        require(not callable(ref), "ref", "a function", "a number")
        require(top_db is None or top_db >= 0, "top_db", top_db, "0 or more")
        decibels = _mel(_DECIBELS, y=y, sr=sr, norm=mel_norm, **kwargs)
        if ref != 1:
            decibels -= 10 * math.log10(max(abs(ref), _DECIBELS.floor))
        if top_db is not None:
            axes = None if decibels.ndim > 2 and _is_before_version_1() else (-2, -1)
            peaks = decibels.max(axes, keepdims=True, initial=-np.inf)
            np.maximum(decibels, peaks - top_db, out=decibels)
    else:
        decibels = to_array("S", S)
    matrix = _cepstra(decibels.shape[-2], n_mfcc, dct_type, norm, lifter)
    return matrix.astype(np.result_type(decibels.dtype, np.float32)) @ decibels


@cached
def _resampler(from_rate: int, to_rate: int) -> _filters.SpectralResampler:
    import soxr

    original = functools.partial(soxr.resample, in_rate=from_rate, out_rate=to_rate, quality="HQ")
    return _filters.SpectralResampler(original, from_rate, to_rate)


def hooked_resample(
    y: Any,
    *,
    orig_sr: float,
    target_sr: float,
    res_type: str = "soxr_hq",
    fix: bool = True,
    scale: bool = False,
    axis: int = -1,
    **kwargs: Any,
) -> Array:
    if type(y) is not np.ndarray or y.dtype.kind != "f" or y.itemsize > 8 or kwargs:
        raise InputError("`y` is not an array of floats, or its end is to be padded unusually.")
    if orig_sr == target_sr:
        _filters.require_finite(y.astype(np.float32, copy=False))
        return y
    require(res_type == "soxr_hq", "res_type", res_type, '"soxr_hq"')
    for name, rate in (("orig_sr", orig_sr), ("target_sr", target_sr)):
        require(rate > 0 and rate == int(rate), name, rate, "a positive whole number")
    if not (resampler := _resampler(int(orig_sr), int(target_sr))).is_faithful:
        raise OptionError(f"soxr's filter from {orig_sr} Hz to {target_sr} Hz varies with time.")
    length, ratio = y.shape[axis], float(target_sr) / orig_sr
    # soxr rounds the length, and librosa then pads it with a zero to round it up.
    rounded = int(length / (orig_sr / target_sr) + 0.5)
    size = math.ceil(length * ratio) if fix else rounded
    signals = np.moveaxis(y, axis, -1).astype(np.float32, copy=False)
    result = _filters.map_rows(lambda row: resampler(row, size), signals)
    result[..., rounded:] = 0
    if scale:
        result /= np.float32(math.sqrt(ratio))
    return np.moveaxis(result, -1, axis).astype(y.dtype, copy=False)


def hooked_load(
    path: Any,
    *,
    sr: float | None = 22050,
    mono: bool = True,
    offset: float = 0.0,
    duration: float | None = None,
    dtype: Any = np.float32,
    res_type: str = "soxr_hq",
) -> tuple[Array, float]:
    from fastfeat.compat.soundfile import ALL, read_frames

    def stretch(rate: int) -> tuple[int, int]:
        return int(offset * rate), ALL if duration is None else int(duration * rate)

    require(np.dtype(dtype).char in "fd", "dtype", dtype, "float32 or float64")
    require(offset >= 0, "offset", offset, "0 or more")
    frames, rate = read_frames(path, stretch)
    frames = frames.astype(dtype, copy=False)
    y = frames[:, 0] if frames.shape[1] == 1 else frames.T
    if mono and y.ndim > 1:
        y = functools.reduce(np.add, y) / len(y)  # numpy's mean is slow along the short axis.
    if sr is None or sr == rate:
        return y, sr or rate
    resample = sys.modules["librosa.core.audio"].resample  # It decides for itself where to run.
    return resample(y, orig_sr=rate, target_sr=sr, res_type=res_type), sr
