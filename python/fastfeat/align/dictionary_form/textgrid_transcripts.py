"""Transcripts in Praat's TextGrids: a tier for each speaker, and an interval for each utterance."""

from collections import Counter
from pathlib import Path

from fastfeat._base.errors import InputError
from fastfeat.align.dictionary_form.textgrid_parser import IntervalTier, TextGrid, read_textgrid
from fastfeat.align.engine.intervals import Interval

_SAME_SECONDS = 0.01


def timed_for(grid: TextGrid, seconds: float) -> list[IntervalTier]:
    """Praat can cut out a part and keep its times, but the part's audio file starts at 0."""
    if abs(grid.end - grid.start - seconds) > _SAME_SECONDS:
        return grid.tiers
    return [
        IntervalTier(name, [Interval(text, a - grid.start, b - grid.start) for text, a, b in own])
        for name, own in grid.tiers
    ]


def _holds_speech(tier_name: str) -> bool:
    """As in MFA, the others are notes or an earlier alignment."""
    return tier_name.lower() != "notes" and not tier_name.endswith(("words", "phones"))


def read_speaker_tiers(path: Path) -> TextGrid:
    """Only the tiers that are speakers, each under a name of its own."""
    grid = read_textgrid(path)
    tiers = []
    copies: Counter[str] = Counter()
    for name, utterances in grid.tiers:
        if _holds_speech(name):
            copies[name] += 1
            speaker = name if copies[name] == 1 else f"{name}_{copies[name]}"
            tiers.append(IntervalTier(speaker, utterances))
    if not tiers:
        raise InputError(
            f"{path} has no speaker's tier. Point tiers are passed over, as are those named notes "
            "or ending in words or phones: name the tier after its speaker."
        )
    return grid._replace(tiers=tiers)
