"""The TextGrid of a recording that was aligned with a lang directory."""

from pathlib import Path

from fastfeat.align.engine.intervals import Alignment
from fastfeat.align.tiers import TIER_FORMATS, Turn, annotate, shifted


def write_textgrid(path: Path, utterances: list[tuple[float, Alignment]], duration: float) -> None:
    """`utterances` have their start in the recording. Those that overlap get further tiers."""
    turns = [
        Turn("", 0, shifted(alignment.words, start), shifted(alignment.phones, start))
        for start, alignment in utterances
    ]
    path.write_bytes(TIER_FORMATS["textgrid"].render(annotate(turns, [""], duration)))
