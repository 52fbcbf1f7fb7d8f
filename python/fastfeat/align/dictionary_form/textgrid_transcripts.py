"""Transcripts in Praat's TextGrids: a tier for each speaker, and an interval for each utterance."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.align.dictionary_form.textgrid_parser import read_textgrid
from fastfeat.align.engine.intervals import Interval

_SAME_SECONDS = 0.01


class SpeakerTier(NamedTuple):
    speaker: str
    utterances: list[Interval]


class SpeakerTiers(NamedTuple):
    start: float
    end: float
    tiers: list[SpeakerTier]

    def timed_for(self, seconds: float) -> list[SpeakerTier]:
        """Praat can cut out a part and keep its times, but the part's audio file starts at 0."""
        if abs(self.end - self.start - seconds) > _SAME_SECONDS:
            return self.tiers
        return [
            SpeakerTier(
                name, [Interval(text, a - self.start, b - self.start) for text, a, b in own]
            )
            for name, own in self.tiers
        ]


def _holds_speech(tier_name: str) -> bool:
    """As in MFA, the others are notes or an earlier alignment."""
    return tier_name.lower() != "notes" and not tier_name.endswith(("words", "phones"))


def read_speaker_tiers(path: Path) -> SpeakerTiers:
    grid = read_textgrid(path)
    tiers = []
    copies: Counter[str] = Counter()
    for name, utterances in grid.tiers:
        if _holds_speech(name):
            copies[name] += 1
            speaker = name if copies[name] == 1 else f"{name}_{copies[name]}"
            tiers.append(SpeakerTier(speaker, utterances))
    if not tiers:
        raise InputError(
            f"{path} has no speaker's tier. Point tiers are passed over, as are those named notes "
            "or ending in words or phones: name the tier after its speaker."
        )
    return SpeakerTiers(grid.start, grid.end, tiers)
