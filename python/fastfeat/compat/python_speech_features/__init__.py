"""Stands in for `python_speech_features`. Results are float64, computed in float32."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import InputError, warn
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, Frozen, cached, to_array
from fastfeat.compat.python_speech_features import sigproc
from fastfeat.compat.python_speech_features.sigproc import Window, _rectangle
from fastfeat.features import weights
from fastfeat.features.engine import Engine
from fastfeat.features.options import MAX_SHIFT
from fastfeat.features.plan import MAX_BANDS, SMALLEST_NORMAL, Log, Plan, check_fft_size

__all__ = [
    *("delta", "fbank", "get_filterbanks", "hz2mel", "lifter"),
    *("logfbank", "mel2hz", "mfcc", "sigproc", "ssc"),
]

_EPSILON = float(np.finfo(np.float64).eps)
_LOG = Log(floor=_EPSILON, threshold=SMALLEST_NORMAL)  # Only exact zeros are floored.
_FAINTEST = 1e-15


def hz2mel(hz: Any) -> Any:
    return 2595 * np.log10(1 + hz / 700)


def mel2hz(mel: Any) -> Any:
    return 700 * (10 ** (mel / 2595) - 1)


@cached
def _filters(nfilt: int, nfft: int, rate: float, low: float, high: float | None) -> Array:
    check_fft_size(nfft)
    require((high or 0) <= rate / 2, "highfreq", high, "at most half of `samplerate`")
    require(0 <= low < (high or rate / 2), "lowfreq", low, "from 0 to below `highfreq`")
    whole_number("nfilt", nfilt, 1, MAX_BANDS)
    # Corners are rounded down to bins, so even their last bit must be the original's.
    corners = mel2hz(np.linspace(hz2mel(low), hz2mel(high or rate / 2), nfilt + 2))
    return _stft.snapped_filters(corners, nfft, rate)


def get_filterbanks(
    nfilt: int = 20,
    nfft: int = 512,
    samplerate: float = 16000,
    lowfreq: float = 0,
    highfreq: float | None = None,
) -> Array:
    """The mel filters, as (nfilt, nfft // 2 + 1)."""
    return _filters(nfilt, nfft, samplerate, lowfreq, highfreq).copy()


def _centroid_weights(filters: Array, rate: float) -> Array:
    return filters * np.linspace(1, rate / 2, filters.shape[1])


def _cepstra(bands: int, numcep: int, ceplifter: float, with_energy: bool) -> Array:
    """From the log bands and, after them, the log energy."""
    rows = min(whole_number("numcep", numcep, 1, 1 << 31), bands)
    matrix = np.pad(lifter(weights.dct(rows, bands).T, ceplifter).T, ((0, 0), (0, 1)))
    if with_energy:
        matrix[0] = np.arange(bands + 1) == bands
    return matrix


@cached
def _engine(
    kind: str, bank: tuple[Any, ...], window: Frozen, shift: int, preemph: float, *cepstra: Any
) -> Engine:
    filters, (_, nfft, rate, _, _) = _filters(*bank), bank
    if kind == "ssc":
        filters = np.vstack([filters, _centroid_weights(filters, rate)])
    elif kind != "logfbank":
        filters = np.vstack([filters, np.ones(filters.shape[1])])  # The energy is one more band.
    plan = Plan(
        shift=shift,
        slack=0,
        signal_preemphasis=preemph,
        window=window.thaw()[:nfft],
        fft_size=nfft,
        filterbank=filters / nfft,
        log=_LOG if kind in ("logfbank", "mfcc") else None,
        output=_cepstra(len(filters) - 1, *cepstra) if cepstra else None,
    )
    return Engine(plan)


def _compute(
    kind: str,
    signal: ArrayLike,
    winlen: float,
    winstep: float,
    bank: tuple[Any, ...],
    preemph: float,
    winfunc: Window,
    *cepstra: Any,
) -> Array:
    samples, (_, nfft, rate, _, _) = to_array("signal", signal), bank
    # The original takes (1, samples) too, but then leaves out the pre-emphasis.
    if not samples.ndim or samples.shape[1:] not in ((), (1,)):
        raise InputError(f"`signal` must be (samples,) or (samples, 1), not {samples.shape}.")
    samples = samples.ravel()
    if not len(samples):
        raise InputError("`signal` is empty.")
    length = whole_number("winlen", sigproc.round_half_up(winlen * rate), 1, 1 << 24)
    shift = whole_number("winstep", sigproc.round_half_up(winstep * rate), 1, MAX_SHIFT)
    if length > nfft:
        warn(f"Frames of {length} samples are cut to `nfft`, {nfft}. Raise it to use them whole.")
    window = np.broadcast_to(np.asarray(winfunc(length), float), length)
    engine = _engine(kind, bank, Frozen(window), shift, preemph, *cepstra)
    return engine.compute(samples, frames=1 + max(-((length - len(samples)) // shift), 0))


def mfcc(
    signal: ArrayLike,
    samplerate: float = 16000,
    winlen: float = 0.025,
    winstep: float = 0.01,
    numcep: int = 13,
    nfilt: int = 26,
    nfft: int = 512,
    lowfreq: float = 0,
    highfreq: float | None = None,
    preemph: float = 0.97,
    ceplifter: float = 22,
    appendEnergy: bool = True,
    winfunc: Window = _rectangle,
) -> Array:
    """Mel-frequency cepstral coefficients, as (frames, numcep)."""
    bank, cepstra = (nfilt, nfft, samplerate, lowfreq, highfreq), (numcep, ceplifter, appendEnergy)
    return _compute("mfcc", signal, winlen, winstep, bank, preemph, winfunc, *cepstra).astype(float)


def fbank(
    signal: ArrayLike,
    samplerate: float = 16000,
    winlen: float = 0.025,
    winstep: float = 0.01,
    nfilt: int = 26,
    nfft: int = 512,
    lowfreq: float = 0,
    highfreq: float | None = None,
    preemph: float = 0.97,
    winfunc: Window = _rectangle,
) -> tuple[Array, Array]:
    """The filters' outputs, as (frames, nfilt), and each frame's energy."""
    bank = (nfilt, nfft, samplerate, lowfreq, highfreq)
    bands = _compute("fbank", signal, winlen, winstep, bank, preemph, winfunc)
    bands[bands == 0] = _EPSILON
    return bands[:, :-1].astype(float), bands[:, -1].astype(float)


def logfbank(
    signal: ArrayLike,
    samplerate: float = 16000,
    winlen: float = 0.025,
    winstep: float = 0.01,
    nfilt: int = 26,
    nfft: int = 512,
    lowfreq: float = 0,
    highfreq: float | None = None,
    preemph: float = 0.97,
) -> Array:
    """The log of the filters' outputs, as (frames, nfilt)."""
    bank = (nfilt, nfft, samplerate, lowfreq, highfreq)
    return _compute("logfbank", signal, winlen, winstep, bank, preemph, _rectangle).astype(float)


def ssc(
    signal: ArrayLike,
    samplerate: float = 16000,
    winlen: float = 0.025,
    winstep: float = 0.01,
    nfilt: int = 26,
    nfft: int = 512,
    lowfreq: float = 0,
    highfreq: float | None = None,
    preemph: float = 0.97,
    winfunc: Window = _rectangle,
) -> Array:
    """Spectral subband centroids, as (frames, nfilt)."""
    bank = (nfilt, nfft, samplerate, lowfreq, highfreq)
    sums = _compute("ssc", signal, winlen, winstep, bank, preemph, winfunc)
    power, moment, filters = sums[:, :nfilt], sums[:, nfilt:], _filters(*bank)
    with np.errstate(invalid="ignore"):
        centroids = (moment / power).astype(float)
        if not power.all():  # Silence counts as a flat spectrum.
            flat = _centroid_weights(filters, samplerate).sum(axis=1) / filters.sum(axis=1)
            np.copyto(centroids, flat, where=power == 0)
    return centroids


def lifter(cepstra: Any, L: float = 22) -> Any:
    """Raise the higher cepstra of a (frames, numcep) matrix. `L` of 0 or less does nothing."""
    return cepstra * weights.lifter(np.shape(cepstra)[1], L) if L > 0 else cepstra


def delta(feat: ArrayLike, N: int) -> Array:
    """The slope of each column over `N` frames on either side, in the type of `feat`."""
    frames, reach = to_array("feat", feat), whole_number("N", N, 1, 1 << 20)
    if frames.ndim != 2 or not len(frames):
        raise InputError(f"`feat` must be (frames, dim), but its shape is {frames.shape}.")
    edges = [frames[:1]] * reach, [frames[-1:]] * reach
    padded = np.concatenate([*edges[0], frames, *edges[1]], dtype=float)
    around = np.lib.stride_tricks.sliding_window_view(padded.ravel(), frames.size)[
        :: frames.shape[1]
    ]
    steps = np.arange(-reach, reach + 1.0)
    slopes = np.einsum("i,ij->j", steps, around)
    slopes /= steps @ steps
    return slopes.reshape(frames.shape).astype(frames.dtype, copy=False)


def _require_audible(samples: Array) -> None:
    """It floors only exact zeros, so a filter's ringing has a log far below float32's least."""
    tiny = abs(samples) < _FAINTEST
    if (tiny[1:] & tiny[:-1] & (samples[1:] != 0)).any():  # A lone one is only a zero crossing.
        raise InputError("`signal` fades to values whose power float32 cannot hold.")


def _hooked(function: Callable[..., Any]) -> Callable[..., Any]:
    """It declines the signals on which the original has ways of its own."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def substitute(signal: Any, *args: Any, **keywords: Any) -> Any:
        samples = to_array("signal", signal)
        if samples.dtype.kind == "f":
            _require_audible(samples)
        else:
            preemph = signature.bind(signal, *args, **keywords).arguments.get("preemph")
            if preemph and isinstance(preemph, int | np.integer):
                raise InputError("`signal` and `preemph` are both integers, which wrap around.")
        return function(samples, *args, **keywords)

    return substitute


hooked_mfcc, hooked_fbank = _hooked(mfcc), _hooked(fbank)
hooked_logfbank, hooked_ssc = _hooked(logfbank), _hooked(ssc)
