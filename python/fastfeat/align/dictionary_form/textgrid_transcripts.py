"""Transcripts in Praat's TextGrids: a tier for each speaker, and an interval for each utterance."""

from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat.align.engine.intervals import Interval

# praatio lets these through from a damaged file.
_PARSING_FAULTS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class SpeakerTier(NamedTuple):
    speaker: str
    utterances: list[Interval]


def _holds_speech(tier_name: str) -> bool:
    """As in MFA, the others are notes or an earlier alignment."""
    return tier_name.lower() != "notes" and not tier_name.endswith(("words", "phones"))


def _stops_early(intervals: list[Interval], end: float) -> bool:
    """A tier that spells out its pauses reaches its end, unless the file was cut."""
    return any(not each.label for each in intervals) and intervals[-1].end < end - 0.01


def read_speaker_tiers(path: Path) -> list[SpeakerTier]:
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    with files.blaming(path):
        try:
            grid = textgrid.openTextgrid(str(path), True, "silence", "rename")
        except UnicodeError:
            raise InputError(f"{path} is neither UTF-8 nor UTF-16. Save it as one.") from None
        except (PraatioException, *_PARSING_FAULTS) as error:
            raise InputError(
                f"{path} is damaged, or is not a TextGrid that Praat saved as text: {error}"
            ) from None
    tiers = []
    for tier in grid.tiers:
        if isinstance(tier, textgrid.IntervalTier) and _holds_speech(tier.name):
            intervals = [Interval(text, start, end) for start, end, text in tier.entries]
            if _stops_early(intervals, tier.maxTimestamp):
                warn(f"{path} seems cut short: tier {tier.name} stops at {intervals[-1].end} s.")
            tiers.append(SpeakerTier(tier.name.strip(), [each for each in intervals if each.label]))
    if not tiers:
        raise InputError(
            f"{path} has no speaker's tier. Point tiers are passed over, as are those named notes "
            "or ending in words or phones: name the tier after its speaker."
        )
    return tiers
