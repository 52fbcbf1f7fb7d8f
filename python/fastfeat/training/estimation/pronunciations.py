"""Probabilities of pronunciations, and of silence around them (Chen et al., 2015)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.mixtures import Doubles
from fastfeat.io.objects.scalars import Ints

EDGE = 0  # In place of a pronunciation: the start of an utterance, or its end.
BEFORE, AFTER, IS_SILENT = range(3)  # The columns of a junction between two pronunciations.

# The paper's lambdas: counts that are added for smoothing.
PRONUNCIATION_PRIOR = 1.0
SILENCE_PRIOR = 2.0
CORRECTION_PRIOR = 2.0


class WordProbabilities(NamedTuple):
    """The arrays have a value for each pronunciation, and for EDGE."""

    silence: float  # At any junction.
    counts: NDArray[np.int64]
    pronunciation: Doubles  # Relative to its word's most frequent.
    silence_after: Doubles
    silence_before_correction: Doubles
    speech_before_correction: Doubles


def estimate_probabilities(junctions: Ints, words: Ints) -> WordProbabilities:
    """`junctions` has a row for each that occurred. `words` gives each pronunciation's word."""
    before, after, is_silent = junctions[:, BEFORE], junctions[:, AFTER], junctions[:, IS_SILENT]
    counts = np.bincount(before, minlength=len(words))
    smoothed = counts + PRONUNCIATION_PRIOR
    highest = np.zeros(words.max() + 1)
    np.maximum.at(highest, words, smoothed)

    silence = float(is_silent.mean())
    silences_after = np.bincount(before, is_silent, len(words))
    silence_after = (silences_after + SILENCE_PRIOR * silence) / (counts + SILENCE_PRIOR)

    def correction(happened: Ints, expected: Doubles) -> Doubles:
        """How much more often than the pronunciations before it would predict."""
        found = np.bincount(after, happened, len(words)) + CORRECTION_PRIOR
        return found / (np.bincount(after, expected[before], len(words)) + CORRECTION_PRIOR)

    return WordProbabilities(
        silence=silence,
        counts=counts,
        pronunciation=smoothed / highest[words],
        silence_after=silence_after,
        silence_before_correction=correction(is_silent, silence_after),
        speech_before_correction=correction(1 - is_silent, 1 - silence_after),
    )
