"""What alignment gives its callers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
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

    def _replace(self, **changes: Any) -> "Interval":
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
    """The words that the lexicon lacks."""
    untyped: Sequence[Interval] = ()
    """Speech that the transcript lacks. The labels are empty."""
    unsaid: Sequence[Interval] = ()
    """Words that the audio lacks, each with the time between the words around it."""


@public
class DoubtfulStretch(NamedTuple):
    """A stretch of a recording that is worth checking. Times are in seconds from its start."""

    file: str
    speaker: str
    start: float
    end: float
    doubt: float
    """About how many words are wrong there. Infinite where an utterance failed."""
    kind: str
    """`untyped` speech, `unsaid` words, `doubtful` words, or a `failed` utterance."""
    text: str
    """The words as they were typed, or the cause of the failure."""


@public
@dataclass(frozen=True)
class AlignmentSummary:
    """What `align_corpus` did. Each file of the corpus is in one of the first three."""

    aligned: list[str]
    failed: dict[str, str]
    """The cause for each file of which any utterance failed. Its other utterances are written."""
    without_transcript: list[str]
    unknown_words: dict[str, int]
    """How often each word that the dictionary lacks occurs, the commonest first."""
    doubts: dict[str, float]
    """For each utterance, the doubt of its worst stretch; the most doubtful first."""
    seconds: float
    """The length of the aligned audio, in seconds."""
    stretches: Sequence[DoubtfulStretch] = ()
    """The rows of doubts.tsv."""
    guessed_dictionary: Path | None = None
    """The file with the pronunciations that were guessed for unknown words, if any were."""


@public
@dataclass(frozen=True)
class AlignmentReport:
    """What `align_data_dir` did."""

    scores: dict[str, float]
    """The log probability of each utterance that was aligned."""
    seconds: float
    """The length of the aligned audio, in seconds."""
    retried: list[str]
    """The utterances that needed the retry beam."""
    failed: dict[str, str]
    """The cause, for each utterance that was not aligned."""
    unknown_words: dict[str, int]
    """How often each word that the lexicon lacks occurs, the commonest first."""
