"""Voice activity detection on the C++ core, from samples or from a table of features."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastfeat import _core
from fastfeat._base.declared import option
from fastfeat._base.errors import InputError
from fastfeat.features.computer import Computer
from fastfeat.features.plan import Floats
from fastfeat.features.plan_computer import PlanComputer
from fastfeat.features.signals import Signal
from fastfeat.features.vad_options import VadOptions, VoicingOptions, energy_column, energy_plan

NO_FRAMES = "It has no frames."
NONE_VOICED = "None of its frames is voiced."
ALL_UNVOICED = (
    "No utterance has a voiced frame. The first column must be the log energy of samples "
    "on the int16 scale; if it is, lower `vad_energy_threshold`."
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VadTableOptions(VoicingOptions):
    """All the flags of compute-vad."""

    omit_unvoiced_utts: bool = option(False, "Write nothing for utterances with no voiced frame.")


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


def decisions_for(options: VadTableOptions, features: Floats) -> Floats:
    """Raises InputError for an utterance that gets no entry."""
    if not len(features):
        raise InputError(NO_FRAMES)
    decisions = voiced_frames(options, energy_column(features))
    if options.omit_unvoiced_utts and not decisions.any():
        raise InputError(NONE_VOICED)
    return decisions
