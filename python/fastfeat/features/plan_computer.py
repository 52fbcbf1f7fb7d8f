"""The computers of features that are a plan, and at most a step over the whole utterance."""

from collections.abc import Sequence

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import OptionError
from fastfeat.features.computer import Computer
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.kaldi_plans import doubt_about, plan_for
from fastfeat.features.options import FrameOptions, SignalOptions, needs_resampling
from fastfeat.features.plan import Floats, Plan
from fastfeat.features.resampler import CHUNK, Resampler, resample
from fastfeat.features.samples import check_finite, is_native, to_native
from fastfeat.features.signals import Call, Signal
from fastfeat.features.stream import ChunkedFrames, Stream
from fastfeat.features.utterance import subtract_mean
from fastfeat.features.whisper_mel import (
    FULL_SCALE,
    RANGE,
    RATE,
    WhisperOptions,
    whisper_plan,
)


def refuse_to_stream_means(subtracts_mean: bool) -> None:
    if subtracts_mean:
        raise OptionError("`subtract_mean` needs the whole utterance, so it cannot stream.")


class PlanComputer(Computer):
    """Runs `engine`, and then subtracts each column's mean if `subtracts_mean`."""

    def __init__(self, options: SignalOptions, plan: Plan, subtracts_mean: bool = False) -> None:
        self.options, self.plan, self.subtracts_mean = options, plan, subtracts_mean
        self.engine = Engine(plan)
        self.dim = plan.dim
        self.seconds_per_frame = plan.shift / options.sample_frequency
        self.doubt = doubt_about(options, plan)
        if not subtracts_mean and options.threads == 1:
            call = Call.of(options, None, None, None)
            in_one_step = self.engine.native.int16_call(plan, call.seed, call.scale or 1.0)
            self.compute_plain = in_one_step  # type: ignore[method-assign]

    @classmethod
    def of_kaldi(cls, options: FrameOptions) -> "PlanComputer":
        return cls(options, plan_for(options), options.subtract_mean)

    def num_frames(self, num_samples: int) -> int:
        return self.plan.num_frames(num_samples)

    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        spans = []
        for signal, out in zip(signals, outs, strict=True):
            samples, rate, seed, scale = signal
            needs_long_copy = len(samples) > CHUNK and not is_native(samples)
            if needs_long_copy or needs_resampling(self.options, rate):
                self._fill_in_chunks(signal, out, threads)
            else:
                spans.append(FrameSpan(to_native(samples), out, self.plan.offset, 0, seed, scale))
        self.engine.run(spans, threads)
        if self.subtracts_mean:
            for out in outs:
                subtract_mean(out)

    def compute_one(self, signal: Signal, threads: int = 1) -> Floats:
        """On a short clip, the steps for a batch would take a good part of the time."""
        samples, rate, seed, scale = signal
        if self.subtracts_mean or not is_native(samples) or needs_resampling(self.options, rate):
            return super().compute_one(signal, threads)
        out = np.empty((self.plan.num_frames(len(samples)), self.dim), np.float32)
        self.engine.run([FrameSpan(samples, out, self.plan.offset, 0, seed, scale)], threads)
        return out

    def stream(self, call: Call) -> Stream:
        refuse_to_stream_means(self.subtracts_mean)
        return Stream(self.engine, self.resampler(call.rate), call.seed, call.scale)

    def resampler(self, rate: float | None) -> Resampler | None:
        if rate is not None and needs_resampling(self.options, rate):
            return Resampler(rate, self.options.sample_frequency)
        return None

    def _fill_in_chunks(self, signal: Signal, out: Floats, threads: int) -> None:
        """Convert and resample as the frames are made, so that no whole copy is needed."""
        samples, rate, seed, scale = signal
        check_finite(samples)
        chunked = ChunkedFrames(self.engine, self.resampler(rate), seed, scale, threads)
        step, filled = CHUNK * min(threads, 16), 0
        for start in range(0, len(samples), step):
            last = start + step >= len(samples)
            frames = chunked.advance(samples[start : start + step], last=last)
            out[filled : filled + len(frames)] = frames
            filled += len(frames)


class WhisperComputer(Computer):
    """A plan, and then a floor that depends on the whole utterance."""

    def __init__(self, options: WhisperOptions) -> None:
        self.options = self._whisper = options
        self.dim = options.num_mel_bins
        self._unlimited = PlanComputer(options, whisper_plan(options.num_mel_bins))
        self.seconds_per_frame = self._unlimited.seconds_per_frame

    def num_frames(self, num_samples: int) -> int:
        return self._unlimited.num_frames(max(num_samples, round(self._whisper.pad_to * RATE)))

    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        self._unlimited.fill(list(map(self._prepared, signals)), outs, threads)
        for out in outs:
            _core.limit_range(out, RANGE)

    def _prepared(self, signal: Signal) -> Signal:
        samples, rate = signal.samples, signal.rate
        if len(samples) < self._whisper.pad_to * (rate or RATE):
            if rate and needs_resampling(self.options, rate):
                samples = resample(samples, rate, RATE)
            samples, rate = self._whisper.with_silence(samples), None
        return Signal(samples, rate, scale=signal.scale / FULL_SCALE)
