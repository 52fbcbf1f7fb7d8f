"""Runs PLP on the C++ core."""

from collections.abc import Sequence

import numpy as np

from fastfeat import _core
from fastfeat.features.computer import Computer
from fastfeat.features.plan import Floats
from fastfeat.features.plan_computer import PlanComputer, refuse_to_stream_means
from fastfeat.features.plp_plan import PlpOptions, bands_plan, prediction_plan
from fastfeat.features.samples import overflow_error
from fastfeat.features.signals import Call, Signal
from fastfeat.features.stream import Stream
from fastfeat.features.utterance import subtract_mean


class PlpComputer(Computer):
    options: PlpOptions

    def __init__(self, options: PlpOptions) -> None:
        self.options, self.dim = options, options.num_ceps
        self._bands = PlanComputer(options, bands_plan(options))
        self._prediction = prediction_plan(options)
        self.seconds_per_frame, self.doubt = self._bands.seconds_per_frame, self._bands.doubt

    def num_frames(self, num_samples: int) -> int:
        return self._bands.num_frames(num_samples)

    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        for logs, out in zip(self._bands.compute(signals, threads), outs, strict=True):
            self._predict(logs, out)
            if self.options.subtract_mean:
                subtract_mean(out)

    def stream(self, call: Call) -> Stream:
        refuse_to_stream_means(self.options.subtract_mean)
        resampler = self._bands.resampler(call.rate)
        return Stream(self._bands.engine, resampler, call.seed, call.scale, self._cepstra)

    def _cepstra(self, logs: Floats) -> Floats:
        out = np.empty((len(logs), self.dim), np.float32)
        self._predict(logs, out)
        return out

    def _predict(self, logs: Floats, out: Floats) -> None:
        if not _core.predict_cepstra(self._prediction, logs, out):
            raise overflow_error()
