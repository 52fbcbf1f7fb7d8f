"""The design of Kaldi's resampling filter: a Hann-windowed sinc, one row of weights a phase."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.declared import require
from fastfeat.features.plan import Floats
from fastfeat.features.weights import Doubles

MAX_RATE = 1_000_000
ZERO_CROSSINGS = 6
TAP_GROUP = 8


class SincFilter(NamedTuple):
    """Every `step` input samples give one output sample for each row of `weights`."""

    firsts: NDArray[np.int32]  # Each row's first input sample, counted from the step's start.
    weights: Floats
    step: int

    def output_size(self, input_size: int) -> int:
        return max(-(-input_size * len(self.firsts) // self.step), 0)


@functools.lru_cache(maxsize=8)
def sinc_filter(from_rate: float, to_rate: float) -> SincFilter:
    """The filter that changes the rate of audio."""
    return lowpass_filter(from_rate, to_rate, 0.99 * 0.5 * min(from_rate, to_rate), ZERO_CROSSINGS)


def lowpass_filter(
    from_rate: float, to_rate: float, cutoff: float, zero_crossings: int
) -> SincFilter:
    for name, rate in (("from_rate", from_rate), ("to_rate", to_rate)):
        rule = f"a whole number of Hz from 1 to {MAX_RATE}, for resampling"
        require(1 <= rate <= MAX_RATE and rate == int(rate), name, rate, rule)
    unit = math.gcd(int(from_rate), int(to_rate))
    reach = zero_crossings / (2 * cutoff)
    centres = np.arange(int(to_rate) // unit) / to_rate
    firsts = np.ceil((centres - reach) * from_rate)
    taps = math.ceil((2 * reach * from_rate + 1) / TAP_GROUP) * TAP_GROUP
    seconds = (firsts[:, None] + np.arange(taps)) / from_rate - centres[:, None]
    weights = windowed_sinc(seconds, from_rate, cutoff, zero_crossings)
    return SincFilter(firsts.astype(np.int32), weights.astype(np.float32), int(from_rate) // unit)


def windowed_sinc(seconds: Doubles, rate: float, cutoff: float, zero_crossings: int) -> Doubles:
    """The weights of samples, taken at `rate`, that lie these times from an output."""
    reach = zero_crossings / (2 * cutoff)
    window = np.where(abs(seconds) < reach, 0.5 + 0.5 * np.cos(np.pi * seconds / reach), 0)
    return 2 * cutoff / rate * np.sinc(2 * cutoff * seconds) * window


def resampling_rates(rate: float, speed: float, target: float) -> tuple[float, float]:
    """The rates to resample from and to, so that audio at `rate` plays `speed` times as fast."""
    if speed == 1:
        return rate, target
    from fractions import Fraction  # It loads decimal, which slows every other run's start.

    ratio = Fraction(rate) * Fraction(str(speed)) / Fraction(target)
    # The filter has a row for each unit of the denominator.
    ratio = ratio.limit_denominator(min(MAX_RATE // math.ceil(ratio), 1 << 16))
    return ratio.numerator, ratio.denominator
