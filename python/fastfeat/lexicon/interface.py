"""What alignment needs of a lexicon, whether from a lang directory or from a dictionary."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from fastfeat import _core

Spans = list[tuple[int, int]]  # For each word, its first phone and the one after its last.


class Lexicon(Protocol):
    """Words and phones are numbers above 0."""

    @property
    def transducer(self) -> _core.Transducer:
        """From `fst.to_transducer`. A word's label is on its first phone, or before that."""

    @property
    def phone_names(self) -> Mapping[int, str]: ...

    @property
    def optional_silence(self) -> Sequence[int]:
        """The phone that may stand between words."""

    @property
    def silences(self) -> Sequence[int]:
        """The phones that adaptation ignores."""

    def word_spans(self, words: list[int], phones: list[int]) -> Spans:
        """Where the words lie among the phones of a path through the transducer."""
