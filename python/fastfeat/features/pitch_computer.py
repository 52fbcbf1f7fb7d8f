"""Runs the plans of pitch on the C++ core."""

from collections.abc import Sequence

import numpy as np

from fastfeat import _core
from fastfeat._base.instruction_set import isa
from fastfeat.features.computer import Computer
from fastfeat.features.options import needs_resampling
from fastfeat.features.pitch_options import PitchOptions
from fastfeat.features.pitch_plan import ProcessingPlan, processing_plan, tracker_plan
from fastfeat.features.plan import Floats
from fastfeat.features.resampler import resample
from fastfeat.features.samples import check_finite, overflow_error, to_native
from fastfeat.features.signals import Signal


def processed(plan: ProcessingPlan, raw: Floats, seed: int) -> Floats:
    isa()
    out = np.empty((plan.num_frames(len(raw)), plan.dim), np.float32)
    if len(raw):
        _core.process_pitch(plan, raw, seed, out)
    return out


class PitchComputer(Computer):
    def __init__(self, options: PitchOptions) -> None:
        isa()
        self.options = options
        self._plan = tracker_plan(options)
        self._tracker = _core.PitchTracker(self._plan)
        self._processing = processing_plan(options) if options.process else None
        self.dim = self._processing.dim if self._processing else 2
        self.seconds_per_frame = self._plan.shift / options.resample_frequency

    def num_frames(self, num_samples: int) -> int:
        frames = self._plan.extent(num_samples).frames
        return self._processing.num_frames(frames) if self._processing else frames

    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        if min(threads, len(signals)) <= 1:
            for signal, out in zip(signals, outs, strict=True):
                self._fill_one(signal, out)
            return
        from concurrent.futures import ThreadPoolExecutor

        # The search is serial within an utterance.
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._fill_one, signals, outs))

    def _fill_one(self, signal: Signal, out: Floats) -> None:
        raw = self._track(signal)
        out[:] = processed(self._processing, raw, signal.seed) if self._processing else raw

    def _track(self, signal: Signal) -> Floats:
        samples = signal.samples
        if signal.rate is not None and needs_resampling(self.options, signal.rate):
            samples = resample(samples, signal.rate, self.options.sample_frequency)
        else:
            check_finite(samples)
        extent = self._plan.extent(len(samples))
        firsts, weights, step = self._plan.lowpass
        weights = weights * np.float32(signal.scale)
        low = _core.resample(firsts, weights, step, to_native(samples), 0, 0, extent.size)
        raw = np.empty((extent.frames, 2), np.float32)
        if not self._tracker.track(low, extent.early_size, extent.early_frames, raw):
            raise overflow_error()
        return raw
