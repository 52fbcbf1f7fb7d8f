"""Runs voice activity detection on the C++ core."""

from collections.abc import Sequence

from fastfeat import _core
from fastfeat.features.computer import Computer
from fastfeat.features.plan import Floats
from fastfeat.features.plan_computer import PlanComputer
from fastfeat.features.signals import Signal
from fastfeat.features.vad_options import VadOptions, VoicingOptions, energy_plan


def voiced_frames(options: VoicingOptions, log_energies: Floats) -> Floats:
    """1 or 0 for each frame."""
    return _core.decide_voicing(options, log_energies)


class VadComputer(Computer):
    options: VadOptions
    dim = 1

    def __init__(self, options: VadOptions) -> None:
        self.options = options
        self._energy = PlanComputer(options, energy_plan(options), options.subtract_mean)
        self.seconds_per_frame = self._energy.seconds_per_frame

    def num_frames(self, num_samples: int) -> int:
        return self._energy.num_frames(num_samples)

    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        self._energy.fill(signals, outs, threads)
        for out in outs:
            out[:, 0] = voiced_frames(self.options, out[:, 0])
