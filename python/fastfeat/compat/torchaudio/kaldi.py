"""Stands in for `torchaudio.compliance.kaldi`. Tensors give tensors, and arrays give arrays."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat._arrays import (
    Array,
    cached,
    like,
    plain_tensor,
    random_seed,
    tensor_if_possible,
    to_array,
    torch_noise,
)
from fastfeat.compat._stft import kaldi_plan
from fastfeat.features import kaldi_plans, utterance, weights
from fastfeat.features.engine import Engine
from fastfeat.features.options import FbankOptions, FrameOptions, MfccOptions, SpectrogramOptions

__all__ = [
    *("fbank", "get_mel_banks", "inverse_mel_scale", "inverse_mel_scale_scalar", "mel_scale"),
    *("mel_scale_scalar", "mfcc", "spectrogram", "vtln_warp_freq", "vtln_warp_mel_freq"),
]

HAMMING, HANNING, POVEY = "hamming", "hanning", "povey"
RECTANGULAR, BLACKMAN = "rectangular", "blackman"
WINDOWS = [HAMMING, HANNING, POVEY, RECTANGULAR, BLACKMAN]
MILLISECONDS_TO_SECONDS = 0.001


@cached
def _engine(cls: type[FrameOptions], names: tuple[str, ...], values: tuple[Any, ...]) -> Engine:
    options = dict(zip(names, values, strict=True))
    rate = options.pop("sample_frequency")
    length, shift = (int(rate * options.pop(n) * 0.001) for n in ("frame_length", "frame_shift"))
    return Engine(kaldi_plan(cls, rate, length, shift, **options))


@cached
def _for_cut_frames(engine: Engine) -> Engine:
    """The same features, of frames that are dithered already and stand end to end."""
    plan = engine.plan
    return Engine(dataclasses.replace(plan, shift=len(plan.window), offset=0, slack=0, dither=0))


def _with_torch_dither(engine: Engine, signal: Array) -> Array:
    plan, length = engine.plan, len(engine.plan.window)
    count = plan.num_frames(len(signal))
    padded = np.pad(signal, length + plan.shift, "symmetric")[length + plan.shift + plan.offset :]
    frames = torch_noise(signal, (count, length))
    frames *= plan.dither
    frames += np.lib.stride_tricks.sliding_window_view(padded, length)[:: plan.shift][:count]
    return _for_cut_frames(engine).compute(frames.ravel())


def _compute(
    cls: type[FrameOptions],
    waveform: Any,
    channel: int,
    min_duration: float,
    subtract_mean: bool,
    torch_dither: bool = False,
    **options: Any,
) -> Any:
    """With `torch_dither`, the noise is the original's own, which takes most of the time."""
    engine = _engine(cls, tuple(options), tuple(options.values()))
    samples, channel = to_array("waveform", waveform), max(channel, 0)
    if samples.ndim != 2 or channel >= len(samples):
        raise InputError(
            f"`waveform` must be (channels, samples) and have the `channel` {channel}, "
            f"but its shape is {samples.shape}."
        )
    signal, window = samples[channel], len(engine.plan.window)
    if len(signal) < window:
        raise InputError(f"`waveform` has {len(signal)} samples, fewer than a window of {window}.")
    dtype = np.float64 if samples.dtype == np.float64 else np.float32
    if len(signal) < min_duration * options["sample_frequency"]:
        return like(waveform, np.empty(0, dtype))
    if torch_dither:
        features = _with_torch_dither(engine, signal)
    else:
        features = engine.compute(signal, seed=random_seed(waveform) if options["dither"] else 0)
    if subtract_mean:
        utterance.subtract_mean(features)
    return like(waveform, features.astype(dtype, copy=False))


def spectrogram(
    waveform: Any,
    blackman_coeff: float = 0.42,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    min_duration: float = 0.0,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    window_type: str = "povey",
) -> Any:
    """The log power spectrum of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(SpectrogramOptions, **locals())


def fbank(
    waveform: Any,
    blackman_coeff: float = 0.42,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    high_freq: float = 0.0,
    htk_compat: bool = False,
    low_freq: float = 20.0,
    min_duration: float = 0.0,
    num_mel_bins: int = 23,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    use_energy: bool = False,
    use_log_fbank: bool = True,
    use_power: bool = True,
    vtln_high: float = -500.0,
    vtln_low: float = 100.0,
    vtln_warp: float = 1.0,
    window_type: str = "povey",
) -> Any:
    """Mel filterbank features of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(FbankOptions, **locals())


def mfcc(
    waveform: Any,
    blackman_coeff: float = 0.42,
    cepstral_lifter: float = 22.0,
    channel: int = -1,
    dither: float = 0.0,
    energy_floor: float = 1.0,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    high_freq: float = 0.0,
    htk_compat: bool = False,
    low_freq: float = 20.0,
    num_ceps: int = 13,
    min_duration: float = 0.0,
    num_mel_bins: int = 23,
    preemphasis_coefficient: float = 0.97,
    raw_energy: bool = True,
    remove_dc_offset: bool = True,
    round_to_power_of_two: bool = True,
    sample_frequency: float = 16000.0,
    snip_edges: bool = True,
    subtract_mean: bool = False,
    use_energy: bool = False,
    vtln_high: float = -500.0,
    vtln_low: float = 100.0,
    vtln_warp: float = 1.0,
    window_type: str = "povey",
) -> Any:
    """Mel-frequency cepstral coefficients of a (channels, samples) waveform, as (frames, dim)."""
    return _compute(MfccOptions, **locals())


def mel_scale_scalar(freq: float) -> float:
    return 1127 * math.log1p(freq / 700)


def inverse_mel_scale_scalar(mel_freq: float) -> float:
    return 700 * math.expm1(mel_freq / 1127)


def mel_scale(freq: Any) -> Any:
    return _as_floats(freq, weights.to_mel(to_array("freq", freq)))


def inverse_mel_scale(mel_freq: Any) -> Any:
    return _as_floats(mel_freq, weights.to_hertz(to_array("mel_freq", mel_freq)))


def _as_floats(template: Any, values: Any) -> Any:
    double = to_array("freq", template).dtype == np.float64
    return like(template, np.asarray(values, np.float64 if double else np.float32))


def vtln_warp_freq(
    vtln_low_cutoff: float,
    vtln_high_cutoff: float,
    low_freq: float,
    high_freq: float,
    vtln_warp_factor: float,
    freq: Any,
) -> Any:
    """Kaldi's piecewise linear warp of frequencies in Hz. Those outside the band stay."""
    warp, hertz = vtln_warp_factor, to_array("freq", freq)
    require(vtln_low_cutoff > low_freq, "vtln_low_cutoff", vtln_low_cutoff, "above `low_freq`")
    require(vtln_high_cutoff < high_freq, "vtln_high_cutoff", vtln_high_cutoff, "below `high_freq`")
    lower, upper = vtln_low_cutoff * max(1, warp), vtln_high_cutoff * min(1, warp)
    require(warp > 0 and lower < upper, "vtln_warp_factor", warp, "nearer to 1")
    bends, moved = [low_freq, lower, upper, high_freq], [low_freq, lower / warp, upper / warp]
    warped = np.interp(hertz, bends, [*moved, high_freq])
    return _as_floats(freq, np.where((hertz < low_freq) | (hertz > high_freq), hertz, warped))


def vtln_warp_mel_freq(
    vtln_low_cutoff: float,
    vtln_high_cutoff: float,
    low_freq: float,
    high_freq: float,
    vtln_warp_factor: float,
    mel_freq: Any,
) -> Any:
    """The same warp, of frequencies in mel."""
    limits = vtln_low_cutoff, vtln_high_cutoff, low_freq, high_freq
    return mel_scale(vtln_warp_freq(*limits, vtln_warp_factor, inverse_mel_scale(mel_freq)))


def get_mel_banks(
    num_bins: int,
    window_length_padded: int,
    sample_freq: float,
    low_freq: float,
    high_freq: float,
    vtln_low: float,
    vtln_high: float,
    vtln_warp_factor: float,
) -> tuple[Any, Any]:
    """The filters, as (num_bins, window_length_padded // 2), and their centres in Hz."""
    size = window_length_padded
    require(size > 0 and size % 2 == 0, "window_length_padded", size, "even and positive")
    options = FbankOptions(
        num_mel_bins=num_bins,
        sample_frequency=sample_freq,
        low_freq=low_freq,
        high_freq=high_freq,
        vtln_low=vtln_low,
        vtln_high=vtln_high,
        vtln_warp=vtln_warp_factor,
    )
    corners = kaldi_plans.filter_corners(options)
    filters = weights.mel_filters(corners, size, sample_freq)[:, :-1].astype(np.float32)
    centres = weights.to_hertz(corners[1:-1, None]).astype(np.float32)
    return tensor_if_possible(filters), tensor_if_possible(centres)


def _hooked(function: Callable[..., Any], cls: type[FrameOptions]) -> Callable[..., Any]:
    """For tensors only, and with torch's own dither."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def substitute(waveform: Any, *args: Any, **keywords: Any) -> Any:
        plain_tensor("waveform", waveform, np.float32, np.float64)
        if not args and not keywords.get("dither"):
            return function(waveform, **keywords)
        call = signature.bind(waveform, *args, **keywords)
        call.apply_defaults()
        dithered = bool(call.arguments["dither"])
        return _compute(cls, torch_dither=dithered, **call.arguments)

    return substitute


hooked_fbank = _hooked(fbank, FbankOptions)
hooked_mfcc = _hooked(mfcc, MfccOptions)
hooked_spectrogram = _hooked(spectrogram, SpectrogramOptions)
