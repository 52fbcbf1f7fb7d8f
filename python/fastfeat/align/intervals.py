"""Where words and phones lie: in frames as the search finds it, and in seconds as users get it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.pickling import public
from fastfeat.align.search import BestPath
from fastfeat.lexicon.interface import Spans


@public
class Interval(NamedTuple):
    """A word or a phone, with its times in seconds from the start of the utterance."""

    label: str
    start: float
    end: float


@public
@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the words and phones of one utterance lie."""

    words: list[Interval]
    """Unknown words bear the label of the lang directory's OOV word. Silences are gaps."""
    phones: list[Interval]
    """They cover the utterance, silence included."""
    transition_ids: NDArray[np.int32]
    """Kaldi's alignment: one id for each frame."""
    score: float
    """The path's log probability, with the scales applied."""
    unknown_words: list[str]


class Placement(NamedTuple):
    path: BestPath
    phones: list[int]
    bounds: NDArray[np.int64]  # The frame at which each phone starts, then the number of frames.
    spans: Spans  # A word that a long recording lacks has no phones.
    untranscribed: Sequence[range] = ()  # Frames of a long recording that its transcript lacks.

    def to_alignment(
        self,
        labels: Sequence[str],
        phone_names: Mapping[int, str],
        frame_shift: float,
        unknown_words: Sequence[str] = (),
    ) -> Alignment:
        """`labels` has one for each word of the transcript. `frame_shift` is in milliseconds."""
        times = (self.bounds * frame_shift / 1000).tolist()
        words = [
            Interval(label, times[first], times[end])
            for label, (first, end) in zip(labels, self.spans, strict=True)
            if first < end
        ]
        names = [phone_names[phone] for phone in self.phones]
        phones = list(map(Interval, names, times, times[1:]))
        return Alignment(words, phones, self.path.ids, self.path.score, list(unknown_words))
