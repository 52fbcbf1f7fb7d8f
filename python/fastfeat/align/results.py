"""What alignment gives its callers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.pickling import public


class _Labelled(NamedTuple):
    label: str
    start: float
    end: float


@public
class Interval(_Labelled):
    """A word or a phone, with its times in seconds.

    It unpacks and compares as the tuple ``(label, start, end)``.
    """

    confidence: float | None = None
    """Of a word, from 0 to 1: how sure it is that this word was said at this time."""

    def __new__(
        cls, label: str, start: float, end: float, confidence: float | None = None
    ) -> "Interval":
        self = tuple.__new__(cls, (label, start, end))
        if confidence is not None:
            self.confidence = confidence
        return self

    def _replace(self, **changes: Any) -> "Interval":  # type: ignore[override]
        return Interval(**{**self._asdict(), "confidence": self.confidence, **changes})

    def __repr__(self) -> str:
        more = "" if self.confidence is None else f", confidence={self.confidence:.3f}"
        return f"{super().__repr__()[:-1]}{more})"


@public
@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the words and phones of one utterance lie, in seconds from its start."""

    words: list[Interval]
    """Silences are gaps. With a lang directory, unknown words bear the label of its OOV word."""
    phones: list[Interval]
    """They cover the utterance, silence included."""
    transition_ids: NDArray[np.int32]
    """Kaldi's alignment: one id for each frame."""
    score: float
    """The path's log probability, with the scales applied."""
    unknown_words: list[str]
    """Those that the lexicon lacks."""
    untyped: Sequence[Interval] = ()
    """Speech that the transcript lacks. The labels are empty."""
    unsaid: Sequence[Interval] = ()
    """Words that the audio lacks, each with the time between the words around it."""
