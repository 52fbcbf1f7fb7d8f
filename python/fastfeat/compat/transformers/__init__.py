"""Stands in for `transformers.audio_utils.spectrogram`. The hook also covers its extractors."""

import functools
import math
from typing import Any

import numpy as np

from fastfeat._base.declared import one_of, require
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat import _stft, install
from fastfeat.compat._arrays import Array, Frozen, cached, random_seed, to_array
from fastfeat.compat._hook.installation import Installation, live
from fastfeat.features.plan import SMALLEST_NORMAL, Log
from fastfeat.features.samples import as_signal

__all__ = ["patch", "spectrogram", "unpatch"]

_DITHER_POSITION = 9


def _mirrored_bins(fft_length: int) -> Array:
    """For each bin of a two-sided spectrum, the one-sided bin with the same magnitude."""
    bins = np.arange(fft_length)
    return np.minimum(bins, fft_length - bins)


@cached
def _one_sided(frozen: Frozen, fft_length: int, onesided: bool) -> Frozen:
    """Mel filters as (mels, one-sided bins)."""
    mel_filters = frozen.thaw()
    bins = np.arange(fft_length // 2 + 1) if onesided else _mirrored_bins(fft_length)
    if mel_filters.ndim != 2 or len(mel_filters) != len(bins):
        raise OptionError(f"`mel_filters` must be ({len(bins)}, mels), not {mel_filters.shape}.")
    folded = np.zeros((fft_length // 2 + 1, mel_filters.shape[1]))
    np.add.at(folded, bins, mel_filters)
    return Frozen(folded.T)


def _log_terms(
    log_mel: str, power: float, reference: float, min_value: float, db_range: float | None
) -> tuple[float, float, float]:
    """The floor, scale and offset that turn a natural log into `log_mel`."""
    one_of("log_mel", log_mel, ("log", "log10", "dB"))
    if log_mel != "dB":
        return 0.0, 1 if log_mel == "log" else 1 / math.log(10), 0.0
    require(power in (1, 2), "power", power, '1 or 2 if `log_mel` is "dB"')
    for name, value in (("reference", reference), ("min_value", min_value), ("db_range", db_range)):
        require(value is None or value > 0, name, value, "positive")
    scale = 20 / power / math.log(10)
    return min_value, scale, -scale * math.log(max(reference, min_value))


def spectrogram(
    waveform: Array,
    window: Array,
    frame_length: int,
    hop_length: int,
    fft_length: int | None = None,
    power: float | None = 1.0,
    center: bool = True,
    pad_mode: str = "reflect",
    onesided: bool = True,
    dither: float = 0.0,
    preemphasis: float | None = None,
    mel_filters: Array | None = None,
    mel_floor: float = 1e-10,
    log_mel: str | None = None,
    reference: float = 1.0,
    min_value: float = 1e-10,
    db_range: float | None = None,
    remove_dc_offset: bool = False,
    dtype: Any = np.float32,
) -> Array:
    """A spectrogram, as (bins, frames). As in the original, it is float64 without `log_mel`."""
    if power is None:
        raise OptionError("`power` is None, which asks for a complex result; fastfeat has none.")
    fft_size = frame_length if fft_length is None else fft_length
    require(frame_length <= fft_size, "frame_length", frame_length, "at most `fft_length`")
    require(np.shape(window) == (frame_length,), "window", "an array", "`frame_length` long")
    signal = as_signal(to_array("waveform", waveform))
    if center and pad_mode not in _stft.EDGES:
        signal, center = np.pad(signal, frame_length // 2, pad_mode), False  # type: ignore[call-overload]

    floor, scale, offset = 0.0, 1.0, 0.0
    if log_mel is not None:
        floor, scale, offset = _log_terms(log_mel, power, reference, min_value, db_range)
    floor = floor if mel_filters is None else max(floor, mel_floor)
    filters = None if mel_filters is None else _one_sided(Frozen(mel_filters), fft_size, onesided)
    log_in_core = log_mel is not None and power in (1, 2) and floor >= SMALLEST_NORMAL
    framing = _stft.centred_window(
        frame_length, hop_length, frame_length, pad_mode if center else None
    )
    engine = _stft.stft_engine(
        framing._replace(fft_size=fft_size),
        window,
        filters if power in (1, 2) else None,
        dither=abs(dither),
        remove_dc=bool(remove_dc_offset),
        preemphasis=preemphasis or 0.0,
        spectrum="power" if power == 2 else "magnitude",
        log=Log.floored(floor, scale=scale, offset=offset) if log_in_core else None,
    )
    if len(signal) + engine.plan.slack < 0:
        raise InputError(f"`waveform` has {len(signal)} samples, fewer than `frame_length`.")
    bins: Array = engine.compute(signal, seed=random_seed() if dither else 0, transposed=True)

    if power not in (1, 2):
        bins = bins.astype(float) ** power
        bins = bins if filters is None else filters.thaw() @ bins
    if mel_filters is None and not onesided:
        bins = bins[_mirrored_bins(fft_size)]
    if log_mel is None:
        return np.maximum(bins, floor, dtype=float)
    if not log_in_core:
        bins = scale * np.log(np.maximum(bins, floor, dtype=float)) + offset
    if log_mel == "dB" and db_range is not None:
        bins.clip(bins.max(initial=-np.inf) - db_range, np.inf, out=bins)
    return bins.astype(dtype, copy=False)


@functools.wraps(spectrogram)
def hooked_spectrogram(*args: Any, **keywords: Any) -> Array:
    if keywords.get("dither") or any(args[_DITHER_POSITION:][:1]):
        raise OptionError("`dither` is not 0, and fastfeat's noise is not numpy's.")
    return spectrogram(*args, **keywords)


def patch() -> Installation:
    """The same as `fastfeat.compat.install()`."""
    return install()


def unpatch() -> None:
    """Undo the hook where it was installed outside `with` statements or, failing that, wholly."""
    for each in [each for each in live if not each.in_block] or live.copy():
        each.undo()
