"""What compute-vad and make-vad share: which utterances get an entry, and what to say."""

from dataclasses import dataclass

from fastfeat._base.declared import option
from fastfeat._base.errors import InputError
from fastfeat.features.plan import Floats
from fastfeat.features.vad_computer import voiced_frames
from fastfeat.features.vad_options import VoicingOptions, energy_column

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


def decisions_for(options: VadTableOptions, features: Floats) -> Floats:
    """Raises InputError for an utterance that gets no entry."""
    if not len(features):
        raise InputError(NO_FRAMES)
    decisions = voiced_frames(options, energy_column(features))
    if options.omit_unvoiced_utts and not decisions.any():
        raise InputError(NONE_VOICED)
    return decisions
