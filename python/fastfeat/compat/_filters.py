"""Convolution, and resampling with another library's filter."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat._arrays import Array, cached
from fastfeat.features.plan import roots_of_unity, smallest_factor
from fastfeat.features.sinc import TAP_GROUP, SincFilter

MAX_RESPONSE = 1 << 18
_SHORTEST_PART, _LONGEST_PART, _PARTS = 128, 8192, 16
# Weights below this share of the largest are lost in float32's rounding.
_NEGLIGIBLE = 1e-7

# In samples at the lower rate: how far soxr's default filter reaches, and how many results at
# the start it may alter by cutting off the ringing that passes between its stages.
_REACH, _ONSETS = 112, (32, 112)
_MAX_BLOCK, _LARGEST_RADIX = 1 << 14, 7
_MOST_ERROR = 1e-5  # In noise of unit variance, where rounding gives a fifth of this.


def require_finite(samples: Array) -> Array:
    """Filters of different shapes would spread a NaN over different samples."""
    if not _core.extremes(samples):
        raise InputError("The samples are not all finite.")
    return samples


def map_rows(function: Callable[[Array], Array], signals: Array) -> Array:
    """Apply a function of one signal to (..., samples)."""
    if not signals.size:
        raise InputError(f"There is no audio in an array of shape {signals.shape}.")
    rows = [function(np.ascontiguousarray(row)) for row in signals.reshape(-1, signals.shape[-1])]
    joined = rows[0] if len(rows) == 1 else np.stack(rows)
    return require_finite(joined).reshape(*signals.shape[:-1], -1)


@cached
def _fft(size: int) -> _core.FftTables:
    return _core.FftTables(roots_of_unity(size))


def convolve(first: Array, second: Array) -> Array:
    """The full convolution of two float32 signals."""
    response, signal = sorted((first, second), key=len)
    if len(response) > MAX_RESPONSE:
        raise InputError(f"Both signals are longer than {MAX_RESPONSE} samples.")
    part = 1 << ((len(response) - 1) // _PARTS).bit_length()
    size = 2 * min(max(part, _SHORTEST_PART), _LONGEST_PART)
    return require_finite(_core.convolve(_fft(size), signal, response))


def banded_filter(kernel: Array, step: int, lead: int) -> SincFilter:
    """From (phases, taps) weights, mostly zeros, that start `lead` samples before each step."""
    phases, matters = len(kernel), abs(kernel) > _NEGLIGIBLE * abs(kernel).max()
    centres = np.arange(phases) * step // phases
    phase, tap = np.nonzero(matters)
    before, after = (tap - centres[phase]).min(), (tap - centres[phase]).max()
    taps = math.ceil((after + 1 - before) / TAP_GROUP) * TAP_GROUP
    columns = (centres + before)[:, None] + np.arange(taps)
    inside = (columns >= 0) & (columns < kernel.shape[1])
    weights = np.take_along_axis(kernel, columns * inside, axis=1) * inside
    return SincFilter((columns[:, 0] - lead).astype(np.int32), weights.astype(np.float32), step)


def _is_smooth(size: int) -> bool:
    while 1 < (factor := smallest_factor(size)) <= _LARGEST_RADIX:
        size //= factor
    return size == 1


class SpectralResampler:
    """Does what a resampler with a long, sharp filter does, by FFT.

    The filter is measured, from what `original` makes of impulses in (samples, channels).
    """

    def __init__(self, original: Callable[[Array], Array], from_rate: int, to_rate: int) -> None:
        unit = math.gcd(from_rate, to_rate)
        step, phases = from_rate // unit, to_rate // unit
        period = min(step, phases)
        overlap = math.ceil(2 * _REACH / period)
        periods = next(2**n for n in itertools.count() if 2**n >= 4 * overlap)
        size, out_size = periods * step, periods * phases
        if max(size, out_size) > _MAX_BLOCK or not _is_smooth(step * phases):
            raise OptionError(f"The ratio of {from_rate} Hz to {to_rate} Hz is too awkward.")
        lead = overlap * step // 2
        impulse = np.zeros(size, np.float32)
        impulse[size // 2] = 1
        spectrum = np.fft.rfft(original(impulse).astype(float))[: periods * period // 2]
        turns = np.arange(len(spectrum)) * (0.5 + lead / size)
        gains = (spectrum * np.exp(2j * np.pi * turns) / out_size).astype(np.complex64)
        hops = (periods - overlap) * step, (periods - overlap) * phases
        self._design = (_fft(size), _fft(out_size), *hops, lead, gains.view(np.float32))

        noise = np.random.default_rng(0).standard_normal(2 * size, np.float32)
        wanted = original(noise)
        for onset in _ONSETS:
            impulses = np.eye(math.ceil((onset + _REACH) * step / period), dtype=np.float32)
            self._onset = original(impulses)[: math.ceil(onset * phases / period)].copy()
            self.is_faithful = abs(self(noise, len(wanted)) - wanted).max() <= _MOST_ERROR
            if self.is_faithful:
                break

    def __call__(self, signal: Array, size: int) -> Array:
        """The first `size` results."""
        result = _core.resample_spectrally(*self._design, signal, size)
        onset = self._onset[:size, : len(signal)]
        result[: len(onset)] = np.einsum("ij,j->i", onset, signal[: onset.shape[1]])
        return result
