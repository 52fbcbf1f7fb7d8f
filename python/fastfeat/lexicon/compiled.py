"""Turns a dictionary's words into the core's lexicon, with pauses as in Chen et al. (2015)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.lexicon.dictionary import Entries, Pronunciation
from fastfeat.lexicon.fst import ARC, Fst, to_transducer
from fastfeat.lexicon.interface import Spans
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.lexicon.spans import Phones, WordSpan, cut_into_words
from fastfeat.lexicon.text import NOISE_WORDS, UNKNOWN

_START, _AFTER_SPEECH, _AFTER_SILENCE = range(3)
_LEAST_PRONUNCIATION_PROBABILITY = 0.01  # MFA's floor.
_LEAST_PROBABILITY = 1e-6


class SilenceOdds(NamedTuple):
    """How likely pauses are, where a pronunciation does not say."""

    between: float = 0.5
    initial: float = 0.5
    final_silence: float | None = None  # A factor on the probability of ending with a pause.
    final_speech: float | None = None  # And on that of ending without one.


class SpokenWord(NamedTuple):
    first: int
    end: int  # The phone after the word's last.
    pronunciation: Pronunciation


@dataclass(frozen=True)
class CompiledLexicon:
    """A `Lexicon` of the words in `entries`."""

    transducer: _core.Transducer
    word_ids: dict[str, int]
    entries: Entries
    sounds: dict[int, list[Phones]]  # `entries` in numbers.
    phones: PhoneSet

    @property
    def phone_names(self) -> Mapping[int, str]:
        return self.phones.labels

    @property
    def optional_silence(self) -> Sequence[int]:
        return [self.phones.ids[self.phones.silence]]

    @property
    def silences(self) -> Sequence[int]:
        return self.phones.non_speech

    def _cut(self, words: Sequence[int], phones: Sequence[int]) -> list[WordSpan]:
        pauses = [tuple(self.optional_silence)]
        spans = cut_into_words([self.sounds[word] for word in words], pauses, phones)
        if spans is None:
            raise InputError("The phones that were found do not spell the transcript.")
        return spans

    def word_spans(self, words: list[int], phones: list[int]) -> Spans:
        return [(span.first, span.end) for span in self._cut(words, phones)]

    def spoken(self, words: Sequence[str], phones: Sequence[int]) -> list[SpokenWord]:
        """Where in an alignment's `phones` each word lies, and how it was said."""
        spans = self._cut([self.word_ids[word] for word in words], phones)
        return [
            SpokenWord(span.first, span.end, self.entries[word][span.choice])
            for word, span in zip(words, spans, strict=True)
        ]


def _cost(probability: float | None) -> float:
    return 0.0 if probability is None else -math.log(max(probability, _LEAST_PROBABILITY))


class _Arcs:
    """The lexicon as it grows. Each pronunciation is a chain of states of its own."""

    def __init__(self, silence: int, odds: SilenceOdds) -> None:
        self._silence, self._odds = silence, odds
        self._states = 3
        self._sources: list[int] = []
        self._arcs: list[tuple[int, int, float, int]] = []

    def add_pause(self, source: int, probability: float) -> None:
        self._sources += [source, source]
        self._arcs.append((0, 0, _cost(1 - probability), _AFTER_SPEECH))
        self._arcs.append((self._silence, 0, _cost(probability), _AFTER_SILENCE))

    def add_word(self, word: int, sounds: Phones, said: Pronunciation) -> None:
        first, last = self._states, self._states + len(sounds) - 1
        self._states = last + 1
        probability = 1.0 if said.probability is None else said.probability
        cost = _cost(max(probability, _LEAST_PRONUNCIATION_PROBABILITY))
        # As in MFA, any other number that is 0 counts as not given.
        self._sources += [_AFTER_SPEECH, _AFTER_SILENCE, *range(first, last)]
        self._arcs.append((sounds[0], word, cost + _cost(said.speech_before or None), first))
        self._arcs.append((sounds[0], word, cost + _cost(said.silence_before or None), first))
        self._arcs += [(phone, 0, 0.0, to) for to, phone in enumerate(sounds[1:], first + 1)]
        self.add_pause(last, said.silence_after or self._odds.between)

    def to_fst(self) -> Fst:
        final_costs = np.full(self._states, np.inf, np.float32)
        final_costs[_AFTER_SPEECH] = max(_cost(self._odds.final_speech or None), 0)
        final_costs[_AFTER_SILENCE] = max(_cost(self._odds.final_silence or None), 0)
        sources = np.array(self._sources, np.int64)
        return Fst(_START, final_costs, sources, np.array(self._arcs, ARC))


def compile_lexicon(
    entries: Mapping[str, list[Pronunciation]], phones: PhoneSet, odds: SilenceOdds
) -> CompiledLexicon:
    """Any of NOISE_WORDS that `entries` lacks is added, and sounds as its unknown word does."""
    noise = [Pronunciation(each.phones) for each in entries.get(UNKNOWN, ())]
    complete = dict.fromkeys(NOISE_WORDS, noise or [Pronunciation((phones.noise,))]) | {**entries}
    word_ids = {word: number for number, word in enumerate(complete, 1)}
    arcs = _Arcs(phones.ids[phones.silence], odds)
    arcs.add_pause(_START, odds.initial)
    sounds = {}
    for word, number in word_ids.items():
        sounds[number] = [phones.numbers(each.phones) for each in complete[word]]
        for spelled, pronunciation in zip(sounds[number], complete[word], strict=True):
            arcs.add_word(number, spelled, pronunciation)
    return CompiledLexicon(to_transducer(arcs.to_fst()), word_ids, complete, sounds, phones)
