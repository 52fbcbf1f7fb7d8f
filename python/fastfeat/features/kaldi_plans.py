"""The plans that Kaldi's options stand for."""

import functools
from typing import Any

import numpy as np

from fastfeat._base.declared import require, whole_number
from fastfeat._base.errors import OptionError
from fastfeat.features import weights
from fastfeat.features.options import (
    MAX_SHIFT,
    FbankOptions,
    FrameOptions,
    MelOptions,
    MfccOptions,
    SignalOptions,
    SpectrogramOptions,
)
from fastfeat.features.plan import EPSILON, MAX_BANDS, MAX_FFT_SIZE, Energy, Log, Plan
from fastfeat.features.weights import Doubles


@functools.singledispatch
def plan_for(options: SignalOptions) -> Plan:
    """The plan of fbank, MFCC or spectrogram options. Raises OptionError if they have none."""
    raise NotImplementedError(type(options))


@plan_for.register
def _spectrogram_plan(options: SpectrogramOptions) -> Plan:
    if options.return_raw_fft:
        return Plan(**framing(options), spectrum="complex")
    return Plan(**framing(options), log=Log.floored(EPSILON), energy=log_energy(options, 0))


@plan_for.register
def _fbank_plan(options: FbankOptions) -> Plan:
    frames = _scaled_framing(options)
    filters, energy = mel_filters(options, frames["fft_size"]), None
    if options.use_energy:
        energy = log_energy(options, len(filters) if options.htk_compat else 0)
        filters = np.insert(filters, energy.column, 0, axis=0)
    return Plan(
        **frames,
        spectrum="power" if options.use_power else "magnitude",
        filterbank=filters,
        log=Log.floored(EPSILON) if options.use_log_fbank else None,
        energy=energy,
    )


@plan_for.register
def _mfcc_plan(options: MfccOptions) -> Plan:
    frames = _scaled_framing(options)
    filters, ceps = mel_filters(options, frames["fft_size"]), options.num_ceps
    rule = f"from 1 to `num_mel_bins` ({len(filters)})"
    require(1 <= ceps <= len(filters), "num_ceps", ceps, rule)
    lifter = weights.lifter(ceps, options.cepstral_lifter)
    output = weights.dct(ceps, len(filters)) * lifter[:, None]
    if options.htk_compat:
        output = np.vstack([output[1:], output[0] * np.sqrt(2)])
    column = ceps - 1 if options.htk_compat else 0
    return Plan(
        **frames,
        filterbank=filters,
        log=Log.floored(EPSILON),
        output=output,
        energy=log_energy(options, column) if options.use_energy else None,
    )


def doubt_about(options: SignalOptions, plan: Plan) -> str | None:
    """What to warn of in a plan that is legal but probably not meant."""
    if not isinstance(options, MelOptions) or plan.filterbank is None:
        return None
    if empty := options.num_mel_bins - int(plan.filterbank.any(axis=1).sum()):
        return (
            f"`num_mel_bins` is {options.num_mel_bins}, which leaves {empty} of the mel filters "
            "empty: no FFT bin falls inside. Lower it, unless your model was trained this way."
        )
    return None


def framing(options: FrameOptions) -> dict[str, Any]:
    """A plan's keywords up to the FFT."""
    length = _samples_in(options, "frame_length", 2, MAX_FFT_SIZE)
    shift = _samples_in(options, "frame_shift", 1, MAX_SHIFT)
    fft_size = 1 << (length - 1).bit_length() if options.round_to_power_of_two else length
    if fft_size % 2:
        raise OptionError(
            f"`frame_length` gives an odd window size, {length} samples. "
            "Change it, or set `round_to_power_of_two` to true."
        )
    return {
        "shift": shift,
        "offset": 0 if options.snip_edges else shift // 2 - length // 2,
        "slack": shift - length if options.snip_edges else shift // 2,
        "edges": "symmetric",
        "dither": options.dither,
        "remove_dc": options.remove_dc_offset,
        "preemphasis": options.preemphasis_coefficient,
        "window": weights.window(options.window_type, length, options.blackman_coeff),
        "fft_size": fft_size,
    }


def _scaled_framing(options: FbankOptions | MfccOptions) -> dict[str, Any]:
    """The window takes the factor, so it holds whatever scale the samples come in."""
    frames = framing(options)
    if options.unit_scale:
        if options.use_energy and options.raw_energy:
            raise OptionError(
                "`unit_scale` does not reach an energy that is taken before the window. Set "
                "`raw_energy` to false; or, for int16 samples, use a `scale` of 1/32768 instead."
            )
        frames["window"] = frames["window"] / 32768
    return frames


def _samples_in(options: FrameOptions, name: str, low: int, high: int) -> int:
    rate, milliseconds = options.sample_frequency, getattr(options, name)
    # Kaldi keeps its options in float32 and multiplies in double.
    samples = int(float(np.float32(rate)) * 0.001 * float(np.float32(milliseconds)))
    if not low <= samples <= high:
        raise OptionError(
            f"`{name}` is {milliseconds:g} ms, or {samples} samples at "
            f"{rate:g} Hz, but must be from {low} to {high} samples."
        )
    return samples


def log_energy(options: FrameOptions, column: int) -> Energy:
    return Energy(options.raw_energy, max(options.energy_floor, EPSILON), column)


def mel_filters(options: MelOptions, fft_size: int) -> Doubles:
    return weights.mel_filters(filter_corners(options), fft_size, options.sample_frequency)


def filter_corners(options: MelOptions) -> Doubles:
    """The corners of the filters, in mel, after any warp."""
    whole_number("num_mel_bins", options.num_mel_bins, 3, MAX_BANDS)
    nyquist = options.sample_frequency / 2
    low, high = options.low_freq, options.high_freq + (nyquist if options.high_freq <= 0 else 0)
    limit = f"the Nyquist frequency, {nyquist:g} Hz"
    require(0 <= low < nyquist, "low_freq", low, f"from 0 to below {limit}")
    rule = f"above `low_freq` ({low:g} Hz) and at most {limit}"
    require(low + 0.01 < high <= nyquist, "high_freq", options.high_freq, rule)
    corners = weights.mel_corners(options.num_mel_bins, low, high)
    if options.vtln_warp == 1:
        return corners
    return weights.to_mel(_warp(options, weights.to_hertz(corners), low, high))


def _warp(options: MelOptions, hertz: Doubles, low: float, high: float) -> Doubles:
    """Divide by the warp between the two bends, and join those to the fixed edges."""
    warp, lower = options.vtln_warp, options.vtln_low
    require(warp > 0, "vtln_warp", warp, "positive")
    upper = options.vtln_high + (options.sample_frequency / 2 if options.vtln_high < 0 else 0)
    bends = lower * max(1, warp), upper * min(1, warp)
    if not (low < lower and bends[0] < bends[1] and upper < high):
        raise OptionError(
            f"With `vtln_warp` {warp:g}, `low_freq`, `vtln_low`, `vtln_high` and `high_freq` "
            f"must rise in that order, but are {low:g}, {lower:g}, {upper:g} and {high:g} Hz."
        )
    return np.interp(hertz, [low, *bends, high], [low, bends[0] / warp, bends[1] / warp, high])
