"""compute-vad and select-voiced-frames."""

from typing import Annotated, Any

import numpy as np

from fastfeat._base.declared import options_of
from fastfeat._base.errors import InputError
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import SkipError, map_table, refuse_as_output
from fastfeat.features.plan import Floats
from fastfeat.features.vad_computer import voiced_frames
from fastfeat.features.vad_options import VoicingOptions, energy_column
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.lookup import open_table

_NO_FRAMES, _NONE_VOICED = "It has no frames.", "None of its frames is voiced."


@tool(options_of(VoicingOptions))
def compute_vad(
    console: Console,
    feats_rspecifier: str,
    vad_wspecifier: str,
    *,
    omit_unvoiced_utts: Annotated[
        bool, "Write nothing for utterances with no voiced frame."
    ] = False,
    **options: Any,
) -> int:
    """Write 1 for each voiced frame and 0 for the rest, from the log energy in the first column."""
    rule, frames, voiced = VoicingOptions(**options), 0, 0

    def decide(key: str, features: Floats) -> Floats:
        nonlocal frames, voiced
        if not len(features):
            raise SkipError(_NO_FRAMES)
        try:
            decisions = voiced_frames(rule, energy_column(features))
        except InputError as error:
            raise SkipError(error) from None
        frames, voiced = frames + len(decisions), voiced + int(np.count_nonzero(decisions))
        if not decisions.any():
            if omit_unvoiced_utts:
                raise SkipError(_NONE_VOICED)
            console.warn(f"{key}: {_NONE_VOICED}")
        return decisions

    map_table(console, feats_rspecifier, vad_wspecifier, decide, "matrix", ENCODERS["vector"])
    console.log(f"{voiced} of {frames} frames are voiced.")
    status = console.finish()
    if not status and not voiced:
        console.error(
            "No utterance has a voiced frame. The first column must be the log energy of samples "
            "on the int16 scale; if it is, lower `vad_energy_threshold`."
        )
        return 1
    return status


@tool()
def select_voiced_frames(
    console: Console, feats_rspecifier: str, vad_rspecifier: str, feats_wspecifier: str
) -> int:
    """Keep the frames for which compute-vad, or a table like its output, has no 0."""

    def select(key: str, features: Floats) -> Floats:
        if not len(features):
            raise SkipError(_NO_FRAMES)
        if key not in table:
            raise SkipError(f"It is not in {vad_rspecifier}.")
        decisions = table[key]
        if len(decisions) != len(features):
            raise SkipError(f"It has {len(features)} frames, but {len(decisions)} decisions.")
        if not decisions.any():
            raise SkipError(_NONE_VOICED)
        return features[decisions.astype(bool)]

    refuse_as_output(feats_wspecifier, vad_rspecifier)
    with open_table(vad_rspecifier, kind="vector") as table:
        map_table(console, feats_rspecifier, feats_wspecifier, select)
    return console.finish()
