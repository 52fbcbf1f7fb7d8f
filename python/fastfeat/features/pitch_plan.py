"""Everything that decides pitch, as choices and float32 tables for the core and the reference.

The method is that of Ghahremani et al., "A pitch extraction algorithm tuned for automatic speech
recognition" (2014). In quiet frames the best path wins by a rounding error, so the lags are
rounded to float32 wherever Kaldi rounds them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.matrices import as_matrix
from fastfeat.features.pitch_options import ProcessingOptions, TrackerOptions
from fastfeat.features.plan import SMALLEST_NORMAL, Floats, Noise, gaussian_noise
from fastfeat.features.sinc import SincFilter, lowpass_filter, windowed_sinc

MAX_STATES = 4096
MAX_SPAN = 8192  # For a frame's window and shift, and for the longest lag.
MAX_FILTER_WEIGHTS = 1 << 24


class States(NamedTuple):
    """The lags that the search chooses from, in geometric progression."""

    hertz: Floats
    firsts: NDArray[np.int32]  # The first of the measured lags that each state interpolates.
    weights: Floats  # (states, taps)
    handicaps: Floats  # The share of its NCCF that each loses, which favours short lags.
    step_cost: float  # A jump over n states costs n * n times this.


class Ballast(NamedTuple):
    """Shrinks the NCCF of quiet frames: `factor` times the square of a window's usual energy."""

    factor: float
    online: bool
    revised_below: int


class Extent(NamedTuple):
    """How many downsampled samples and frames an utterance has.

    Kaldi takes the variance for the early frames before its resampler has given the last samples.
    """

    size: int
    frames: int
    early_size: int
    early_frames: int


class TrackerPlan(NamedTuple):
    """Sizes are in downsampled samples. Frame f starts at offset + f * shift."""

    lowpass: SincFilter
    lowpass_reach: int  # In parts of an input sample, of which there is one for each phase.
    snip_edges: bool
    window: int
    shift: int
    first_lag: int
    lags: int
    preemphasis: float
    ballast: Ballast
    states: States

    @property
    def span(self) -> int:
        """A frame is the window and what the longest lag adds to it."""
        return self.window + self.first_lag + self.lags - 1

    @property
    def offset(self) -> int:
        return 0 if self.snip_edges else self.shift // 2 - self.span // 2

    def extent(self, num_samples: int) -> Extent:
        size = self.lowpass.output_size(num_samples)
        complete = num_samples * len(self.lowpass.firsts) - self.lowpass_reach
        early_size = max(-(-complete // self.lowpass.step), 0)
        frames = self._frames(size, self.window, centre=0)
        early_frames = self._frames(early_size, self.span, centre=self.span // 2)
        return Extent(size, frames, early_size, early_frames)

    def _frames(self, size: int, length: int, centre: int) -> int:
        if size < length:
            return 0
        if self.snip_edges:
            return (size - length) // self.shift + 1
        return (size - centre + self.shift // 2) // self.shift


def tracker_plan(options: TrackerOptions) -> TrackerPlan:
    rate = options.resample_frequency
    margin = options.upsample_filter_width / (2 * rate)
    first_lag = math.ceil(rate * (1 / _rounded(options.max_f0) - margin))
    last_lag = math.floor(rate * (1 / _rounded(options.min_f0) + margin))
    rule = f"at most {1 / margin:g} Hz with this `resample_frequency` and `upsample_filter_width`"
    require(first_lag >= 0, "max_f0", options.max_f0, rule)
    rule = f"so high that a period is under {MAX_SPAN} samples at `resample_frequency`"
    require(last_lag <= MAX_SPAN, "min_f0", options.min_f0, rule)
    lags = last_lag + 1 - first_lag
    reach = f32(options.lowpass_filter_width / (2 * _rounded(options.lowpass_cutoff)))
    common_rate = math.lcm(int(options.sample_frequency), int(rate))
    return TrackerPlan(
        lowpass=_lowpass(options, common_rate),
        lowpass_reach=int(reach * f32(common_rate)),
        snip_edges=options.snip_edges,
        window=_downsampled(options, "frame_length", least=2),
        shift=_downsampled(options, "frame_shift", least=1),
        first_lag=first_lag,
        lags=lags,
        preemphasis=options.preemphasis_coefficient,
        ballast=Ballast(options.nccf_ballast, options.nccf_ballast_online, options.recompute_frame),
        states=_states(options, first_lag, lags),
    )


def _rounded(value: float) -> float:
    return float(f32(value))


def _downsampled(options: TrackerOptions, name: str, least: int) -> int:
    rate, milliseconds = options.resample_frequency, getattr(options, name)
    exact = rate * _rounded(milliseconds)
    rule = f"from {least} to {MAX_SPAN} samples at `resample_frequency` ({rate:g} Hz)"
    samples = int(_rounded(exact) / 1000) if 0 < exact < 1e30 else 0
    require(least <= samples <= MAX_SPAN, name, milliseconds, rule)
    return samples


def _lowpass(options: TrackerOptions, common_rate: int) -> SincFilter:
    cutoff, width = options.lowpass_cutoff, options.lowpass_filter_width
    if common_rate * width / cutoff > MAX_FILTER_WEIGHTS:
        raise OptionError(
            f"The low-pass filter would have over {MAX_FILTER_WEIGHTS} weights. "
            "Raise `lowpass_cutoff`, lower `lowpass_filter_width`, or use rounder rates."
        )
    return lowpass_filter(options.sample_frequency, options.resample_frequency, cutoff, width)


def _state_lags(options: TrackerOptions) -> Floats:
    """In seconds."""
    lag, longest = _rounded(1 / _rounded(options.max_f0)), _rounded(1 / _rounded(options.min_f0))
    ratio, lags = 1 + _rounded(options.delta_pitch), []
    while lag <= longest:
        lags.append(lag)
        lag = _rounded(lag * ratio)
    rule = f"large enough to give at most {MAX_STATES} pitches from `min_f0` to `max_f0`"
    require(len(lags) <= MAX_STATES, "delta_pitch", options.delta_pitch, rule)
    return np.array(lags, f32)


def _states(options: TrackerOptions, first_lag: int, lags: int) -> States:
    rate, width = options.resample_frequency, options.upsample_filter_width
    seconds = _state_lags(options)
    past_first = seconds - f32(first_lag / rate)
    taps = min(2 * width, lags)
    firsts = np.floor(past_first.astype(float) * rate).astype(np.int32) + 1 - width
    firsts = firsts.clip(0, lags - taps)
    measured = ((firsts[:, None] + np.arange(taps)) / rate).astype(f32)
    distances = (past_first[:, None] - measured).astype(float)
    step = math.log(1 + _rounded(options.delta_pitch))
    return States(
        hertz=f32(1) / seconds,
        firsts=firsts,
        weights=windowed_sinc(distances, rate, rate / 2, width).astype(f32),
        handicaps=f32(options.soft_min_f0) * seconds,
        step_cost=float(f32(step * step) * f32(options.penalty_factor)),
    )


class ProcessingPlan(NamedTuple):
    """From (NCCF, pitch) to the features that a model takes. A column of -1 is left out."""

    dim: int
    pov_column: int
    normalised_column: int
    delta_column: int
    raw_column: int
    pov_scale: float
    pov_offset: float
    pitch_scale: float
    delta_scale: float
    left_context: int
    right_context: int
    delta_window: int
    delay: int
    noise: Noise | None

    def num_frames(self, raw_frames: int) -> int:
        return raw_frames + self.delay if raw_frames else 0


def processing_plan(options: ProcessingOptions) -> ProcessingPlan:
    switches = (
        "add_pov_feature",
        "add_normalized_log_pitch",
        "add_delta_pitch",
        "add_raw_log_pitch",
    )
    chosen = [name for name in switches if getattr(options, name)]
    if not chosen:
        raise OptionError(f"There would be no features: set one of `{'`, `'.join(switches)}`.")
    pov, normalised, delta, raw = (chosen.index(n) if n in chosen else -1 for n in switches)
    return ProcessingPlan(
        dim=len(chosen),
        pov_column=pov,
        normalised_column=normalised,
        delta_column=delta,
        raw_column=raw,
        pov_scale=options.pov_scale,
        pov_offset=options.pov_offset,
        pitch_scale=options.pitch_scale,
        delta_scale=options.delta_pitch_scale,
        left_context=options.normalization_left_context,
        right_context=options.normalization_right_context,
        delta_window=options.delta_window,
        delay=options.delay,
        noise=gaussian_noise(1, options.delta_pitch_noise_stddev),
    )


def as_raw_pitch(features: ArrayLike) -> Floats:
    """Checked (NCCF, pitch) rows."""
    raw = as_matrix(features)
    if not len(raw):
        return raw.reshape(0, 2)
    if raw.shape[1] != 2:
        raise InputError(f"Raw pitch has 2 columns, NCCF and Hz, but this has {raw.shape[1]}.")
    usable = np.isfinite(raw).all(axis=1) & (raw[:, 1] >= SMALLEST_NORMAL)
    if not usable.all():
        row = int(usable.argmin())
        nccf, hertz = raw[row]
        raise InputError(f"Frame {row} is ({nccf:g}, {hertz:g}), not an NCCF and a positive pitch.")
    return raw
