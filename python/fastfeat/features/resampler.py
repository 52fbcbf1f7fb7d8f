"""Kaldi's resampler, for whole signals and for streams."""

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.instruction_set import isa
from fastfeat._base.pickling import public
from fastfeat.features.plan import Floats
from fastfeat.features.samples import Samples, as_mono, check_finite, is_native
from fastfeat.features.sinc import sinc_filter

# Long signals are converted this many samples at a time, so that no whole copy is made.
CHUNK = 1 << 17


class Resampler:
    """Gives the same samples however its input is cut into chunks."""

    def __init__(self, from_rate: float, to_rate: float) -> None:
        isa()
        self._filter = sinc_filter(from_rate, to_rate)
        self._held = np.zeros(0, np.float32)
        self._held_start = 0
        self._produced = 0

    def accept(self, chunk: Samples, *, last: bool) -> Floats:
        firsts, weights, step = self._filter
        held = np.concatenate([self._held, chunk], dtype=np.float32)
        received = self._held_start + len(held)
        lookahead = 0 if last else int(firsts[0]) + 1 + weights.shape[1]
        ready = self._filter.output_size(received - lookahead)
        out = _core.resample(
            firsts, weights, step, held, self._held_start, self._produced, ready - self._produced
        )
        needed = ready * step // len(firsts) + int(firsts[0]) - 1
        drop = min(max(needed - self._held_start, 0), len(held))
        self._held, self._held_start = held[drop:].copy(), self._held_start + drop
        self._produced = ready
        return out


@public
def resample(samples: ArrayLike, from_rate: float, to_rate: float) -> Floats:
    """Change the sample rate of one channel, as Kaldi does. Returns float32 on the same scale."""
    signal, design = as_mono(samples), sinc_filter(from_rate, to_rate)
    size = design.output_size(len(signal))
    if is_native(signal) and size and from_rate != to_rate:
        isa()
        out = _core.resample(design.firsts, design.weights, design.step, signal, 0, 0, size)
        # Any sample that is not finite spoils some output, so one pass over that finds it.
        if signal.dtype.kind == "f" and not _core.extremes(out):
            check_finite(signal)
        return out
    check_finite(signal)
    if from_rate == to_rate:
        return signal.astype(np.float32)
    out = np.empty(size, np.float32)
    resampler, filled = Resampler(from_rate, to_rate), 0
    for start in range(0, len(signal), CHUNK):
        part = resampler.accept(signal[start : start + CHUNK], last=start + CHUNK >= len(signal))
        out[filled : filled + len(part)] = part
        filled += len(part)
    return out
