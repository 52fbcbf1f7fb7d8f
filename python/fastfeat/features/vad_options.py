"""Voice activity detection: its options, and the log energy that it decides from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.declared import Options, option, require, whole_number
from fastfeat._base.errors import InputError
from fastfeat._base.matrices import as_matrix
from fastfeat.features.kaldi_plans import framing, log_energy
from fastfeat.features.options import MAX_SHIFT, FrameOptions
from fastfeat.features.plan import Floats, Plan


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VoicingOptions(Options):
    """The options of compute-vad."""

    vad_energy_threshold: float = option(5.0, "Log energy above which a frame is loud.")
    vad_energy_mean_scale: float = option(0.5, "Share of the mean log energy to add to that.")
    vad_frames_context: int = option(0, "Frames on each side that vote with a frame.")
    vad_proportion_threshold: float = option(0.6, "Share of the voters that must be loud.")

    def __post_init__(self) -> None:
        super().__post_init__()
        scale, share = self.vad_energy_mean_scale, self.vad_proportion_threshold
        require(0 <= scale <= 1e9, "vad_energy_mean_scale", scale, "from 0 to 1e9")
        require(0 < share <= 1, "vad_proportion_threshold", share, "above 0 and at most 1")
        whole_number("vad_frames_context", self.vad_frames_context, 0, MAX_SHIFT)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VadOptions(VoicingOptions, FrameOptions):
    """Those, and how the frames are cut from samples."""


def energy_plan(options: VadOptions) -> Plan:
    """Gives one column: the first of MFCC with the same options."""
    frames = framing(options)
    no_filter = np.zeros((1, frames["fft_size"] // 2 + 1))
    return Plan(**frames, filterbank=no_filter, energy=log_energy(options, column=0))


def energy_column(features: ArrayLike) -> Floats:
    """The first column, checked."""
    matrix = as_matrix(features)
    if len(matrix) and not matrix.shape[1]:
        raise InputError("The features have no columns; the first must be the log energy.")
    energies = matrix[:, :1].ravel()
    if not (finite := np.isfinite(energies)).all():
        row = int(finite.argmin())
        raise InputError(f"The log energy of frame {row} is {energies[row]}; it must be finite.")
    return energies
