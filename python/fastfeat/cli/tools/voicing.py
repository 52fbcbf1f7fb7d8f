"""compute-vad and select-voiced-frames."""

from typing import Any

import numpy as np

from fastfeat._base.declared import options_of
from fastfeat._base.errors import InputError
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import SkipError, map_table, refuse_as_output
from fastfeat.features.plan import Floats
from fastfeat.features.vad_computer import (
    ALL_UNVOICED,
    NO_FRAMES,
    NONE_VOICED,
    VadTableOptions,
    decisions_for,
)
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.lookup import open_table


@tool(options_of(VadTableOptions))
def compute_vad(
    console: Console, feats_rspecifier: str, vad_wspecifier: str, **options: Any
) -> int:
    """Write 1 for each voiced frame and 0 for the rest, from the log energy in the first column."""
    rule, frames, voiced = VadTableOptions(**options), 0, 0

    def decide(key: str, features: Floats) -> Floats:
        nonlocal frames, voiced
        try:
            decisions = decisions_for(rule, features)
        except InputError as error:
            raise SkipError(error) from None
        frames, voiced = frames + len(decisions), voiced + int(np.count_nonzero(decisions))
        if not decisions.any():
            console.warn(f"{key}: {NONE_VOICED}")
        return decisions

    map_table(console, feats_rspecifier, vad_wspecifier, decide, "matrix", ENCODERS["vector"])
    console.log(f"{voiced} of {frames} frames are voiced.")
    status = console.finish()
    if not status and not voiced:
        console.error(ALL_UNVOICED)
        return 1
    return status


@tool()
def select_voiced_frames(
    console: Console, feats_rspecifier: str, vad_rspecifier: str, feats_wspecifier: str
) -> int:
    """Keep the frames for which compute-vad, or a table like its output, has no 0."""

    def select(key: str, features: Floats) -> Floats:
        if not len(features):
            raise SkipError(NO_FRAMES)
        if key not in table:
            raise SkipError(f"It is not in {vad_rspecifier}.")
        decisions = table[key]
        if len(decisions) != len(features):
            raise SkipError(f"It has {len(features)} frames, but {len(decisions)} decisions.")
        if not decisions.any():
            raise SkipError(NONE_VOICED)
        return features[decisions.astype(bool)]

    refuse_as_output(feats_wspecifier, vad_rspecifier)
    with open_table(vad_rspecifier, kind="vector", allow_pipes=True) as table:
        map_table(console, feats_rspecifier, feats_wspecifier, select)
    return console.finish()
