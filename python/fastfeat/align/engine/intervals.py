"""Where words and phones lie: in frames as the search finds it, and in seconds as users get it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fastfeat.align.engine.search import BestPath
from fastfeat.align.results import Alignment as Alignment
from fastfeat.align.results import Interval as Interval
from fastfeat.lexicon.interface import Spans


class FrameTier(NamedTuple):
    """Labels, with the frames at which each starts and ends."""

    labels: list[str]
    starts: Sequence[float]
    ends: Sequence[float]

    def intervals(self, frame_shift: float, offset: float = 0.0) -> list[Interval]:
        """`frame_shift` is in milliseconds, and `offset` in seconds."""
        return [
            Interval(label, offset + start * frame_shift / 1000, offset + end * frame_shift / 1000)
            for label, start, end in zip(*self, strict=True)
        ]


class FrameTiers(NamedTuple):
    words: FrameTier
    phones: FrameTier


class Placement(NamedTuple):
    path: BestPath
    spans: Spans  # A word that a long recording lacks has no phones.
    untranscribed: Sequence[range] = ()  # Frames of a long recording that its transcript lacks.

    def to_tiers(self, labels: Sequence[str], phone_names: Mapping[int, str]) -> FrameTiers:
        """`labels` has one for each word of the transcript."""
        bounds, starts, ends, said = self.path.bounds, [], [], []
        for label, (first, end) in zip(labels, self.spans, strict=True):
            if first < end:
                said.append(label)
                starts.append(bounds[first])
                ends.append(bounds[end])
        names = [phone_names[phone] for phone in self.path.phones]
        return FrameTiers(FrameTier(said, starts, ends), FrameTier(names, bounds[:-1], bounds[1:]))

    def to_alignment(
        self,
        labels: Sequence[str],
        phone_names: Mapping[int, str],
        frame_shift: float,
        unknown_words: Sequence[str] = (),
    ) -> Alignment:
        """`frame_shift` is in milliseconds."""
        words, phones = (tier.intervals(frame_shift) for tier in self.to_tiers(labels, phone_names))
        return Alignment(words, phones, self.path.ids, self.path.score, list(unknown_words))
