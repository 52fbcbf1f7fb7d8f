"""Counts how the corpus's words were said, and where its speakers paused."""

from typing import NamedTuple

import numpy as np

from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.gmm.paths import split_into_phones
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.compiled import SilenceOdds, compile_lexicon
from fastfeat.lexicon.dictionary import Entries, Pronunciation
from fastfeat.training.estimation.pronunciations import (
    EDGE,
    WordProbabilities,
    estimate_probabilities,
)
from fastfeat.training.shards import TrainingSet, TrainingShard
from fastfeat.training.stages.viterbi import align_new_shards, model_stats

_LEAST = 0.01  # No pronunciation, pause or lack of one becomes impossible.


class LearnedLexicon(NamedTuple):
    entries: Entries
    silence: SilenceOdds


def _junctions(model: AcousticModel, first_numbers: dict[str, int], shard: TrainingShard) -> Ints:
    lexicon = compile_lexicon(shard.entries, model.phones, model.silence)
    rows = []
    for utterance, path in shard.paths():
        words = utterance.words
        phones = split_into_phones(model.gmm.transitions, path).phones.tolist()
        before, end = EDGE, 0
        for word, spoken in zip(words, lexicon.spoken(words, phones), strict=True):
            said = first_numbers[word] + shard.entries[word].index(spoken.pronunciation)
            rows.append((before, said, spoken.first > end))
            before, end = said, spoken.end
        rows.append((before, EDGE, len(phones) > end))
    return np.array(rows, np.int32).reshape(-1, 3)


def _probability(value: float) -> float:
    return round(min(max(float(value), _LEAST), 1 - _LEAST), 3)


def _factor(value: float) -> float:
    return round(max(float(value), _LEAST), 3)


def _pronunciation(old: Pronunciation, found: WordProbabilities, number: int) -> Pronunciation:
    return Pronunciation(
        old.phones,
        probability=_factor(found.pronunciation[number]),
        silence_after=_probability(found.silence_after[number]),
        silence_before=_factor(found.silence_before_correction[number]),
        speech_before=_factor(found.speech_before_correction[number]),
    )


def _silence_odds(found: WordProbabilities) -> SilenceOdds:
    silence, speech = found.silence_before_correction[EDGE], found.speech_before_correction[EDGE]
    # Only their ratio matters, and MFA takes them for probabilities.
    larger = max(silence, speech)
    return SilenceOdds(
        between=_probability(found.silence),
        initial=_probability(found.silence_after[EDGE]),
        final_silence=_factor(silence / larger),
        final_speech=_factor(speech / larger),
    )


def train(data: TrainingSet, model: AcousticModel, entries: Entries) -> LearnedLexicon:
    """A word that no aligned utterance has keeps its entries."""
    align_new_shards(data, model)
    sizes = [1, *map(len, entries.values())]  # EDGE comes first.
    first_numbers = dict(zip(entries, np.cumsum(sizes).tolist(), strict=False))
    junctions = np.vstack(list(data.map(_junctions, model, first_numbers, threads=False)))
    found = estimate_probabilities(junctions, np.repeat(np.arange(len(sizes)), sizes))
    learned = dict(entries)
    for word, first in first_numbers.items():
        if found.counts[first : first + len(entries[word])].any():
            numbered = enumerate(entries[word], first)
            learned[word] = [_pronunciation(old, found, number) for number, old in numbered]
    data.on_iteration(1, data.sum(model_stats, model).mean_log_likelihood)
    return LearnedLexicon(learned, _silence_odds(found))
