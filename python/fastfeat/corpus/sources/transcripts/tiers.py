"""Tiers of annotations, as Praat and ELAN have them, and which of them are speakers."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

# Several words, or a run of characters from a script that has no spaces between words.
_SENTENCE = re.compile(r"\S\s+\S|[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{7}")
_NAME_OF_AN_ALIGNMENT = re.compile(r"(words|phones|confidence)( \d+)?$", re.IGNORECASE)
_MOST_WORDS_IN_A_NOTE = 3


class Annotation(NamedTuple):
    text: str
    start: float
    end: float


class Tier(NamedTuple):
    name: str
    annotations: list[Annotation]  # Only those with text.
    participant: str = ""  # Who speaks, if the name does not say.
    is_dependent: bool = False  # Whether it annotates another tier, as a translation does.


def _has_sentences(tier: Tier) -> bool:
    sentences = sum(bool(_SENTENCE.search(each.text)) for each in tier.annotations)
    return 3 * sentences >= len(tier.annotations)


def _mostly_touch(annotations: Sequence[Annotation]) -> bool:
    touching = sum(first.end == second.start for first, second in itertools.pairwise(annotations))
    return 2 * touching >= len(annotations)


def is_alignment(tier: Tier) -> bool:
    """Whether it is an aligner's tier of words or phones."""
    return bool(_NAME_OF_AN_ALIGNMENT.search(tier.name)) and not _has_sentences(tier)


def _is_notes(tier: Tier) -> bool:
    """MFA passes over a tier of this name. One of whole sentences is a speaker all the same."""
    words = sum(len(each.text.split()) for each in tier.annotations)
    return tier.name.lower() == "notes" and words <= _MOST_WORDS_IN_A_NOTE * len(tier.annotations)


def speakers_among(tiers: Sequence[Tier]) -> list[Tier]:
    """An empty tier may be among them, since it still stands for a channel."""
    named = [t for t in tiers if not (t.is_dependent or _is_notes(t) or is_alignment(t))]
    named = [t for t in named if t.annotations or not _NAME_OF_AN_ALIGNMENT.search(t.name)]
    if not any(tier.annotations and _has_sentences(tier) for tier in named):
        return named
    # Beside sentences, single words or phones in an unbroken row are a finer segmentation.
    return [t for t in named if _has_sentences(t) or not _mostly_touch(t.annotations)]
