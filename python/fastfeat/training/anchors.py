"""Finds, without a model, which words are said near the ends of long recordings.

An even pace is soon seconds off, and Viterbi training never recovers from that. So this weighs all
paths (Baum-Welch), from a recording's end inwards and with no fixed goal. The first seconds, where
there is little doubt, teach a Gaussian for each phone, which then settles the next ones.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.matrices import Floats
from fastfeat.align.engine.pieces import Piece
from fastfeat.gmm.mixtures import Doubles
from fastfeat.training.stages.monophones import find_pauses

PAUSE = 0  # In place of a phone's number.

_STEP = 3  # Frames that count as one. A phone has one state.
_SPARE_WORDS = 1.6  # Times what an even pace puts into a stretch.
_FASTEST = 0.9
_PAUSE_CHANCE, _PAUSE_STAYS = 0.1, 0.9
_AGAINST_ENERGY = 0.02  # The odds of a phone in a pause, or of a pause in what is loud.
_PRIOR_STEPS = 3.0
_ACOUSTIC_SCALE = 0.3
_ITERATIONS = 40
_FIRST_SHARES = (0.1, 0.04, 0.25)  # Of each stretch, that the first iteration of an attempt sees.
_PACES = (1.0, 0.8, 1.2)  # Times the recording's mean, which its ends need not keep.
_LEAST = 1e-120  # No product of two underflows.
_LEAST_LEAD = 0.3  # For a step. Wrong words reach about 0.1, and right ones about 1.
_USUAL_PIECE = 100  # In steps.


class Stretch(NamedTuple):
    """In order from a recording's end inwards, so backwards if it is the last part."""

    steps: Doubles
    is_pause: NDArray[np.bool_]
    phones: NDArray[np.int64]  # Of the states, with a PAUSE before and after each word.
    pace: float  # The chance that a phone ends with a step.


class _Posteriors(NamedTuple):
    chances: Doubles  # Of each state at each step.
    score: float  # The mean log-likelihood of a step.


def _pooled(frames: NDArray[np.generic]) -> Doubles:
    count = len(frames) // _STEP
    grouped = frames[: count * _STEP].reshape(count, _STEP, *frames.shape[1:])
    return np.asarray(grouped.mean(axis=1, dtype=np.float64))


def make_stretch(features: Floats, words: Sequence[Sequence[int]], frames: int) -> Stretch:
    """The first `frames` of a whole recording, whose words are given as phones."""
    is_pause = find_pauses(features[:, 0])
    ends = np.cumsum([len(word) for word in words])
    pace = ends[-1] / max(np.count_nonzero(~is_pause), 1)
    count = 1 + np.searchsorted(ends, _SPARE_WORDS * pace * np.count_nonzero(~is_pause[:frames]))
    phones = np.array([PAUSE, *(phone for word in words[:count] for phone in (*word, PAUSE))])
    steps = _pooled(features[:frames])
    standard = (steps - steps.mean(axis=0)) / (steps.std(axis=0) + 1e-3)
    return Stretch(standard, _pooled(is_pause[:frames]) > 0.5, phones, pace * _STEP)


def _beginning(stretch: Stretch, share: float) -> Stretch:
    steps, states = (int(share * len(each)) + 3 for each in (stretch.steps, stretch.phones))
    return Stretch(
        stretch.steps[:steps], stretch.is_pause[:steps], stretch.phones[:states], stretch.pace
    )


def _weigh(stretch: Stretch, likelihoods: Doubles) -> _Posteriors:
    """`likelihoods` has each phone's at each step."""
    is_pause = stretch.phones == PAUSE
    stay = np.where(is_pause, _PAUSE_STAYS, 1 - stretch.pace)
    go_on = (1 - stay[:-1]) * np.where(is_pause[1:], _PAUSE_CHANCE, 1)
    skip = (1 - stay[:-2]) * np.where(is_pause[1:-1], 1 - _PAUSE_CHANCE, 0)
    chances = np.empty((len(likelihoods), len(stay)))
    ahead = np.zeros(len(stay))
    ahead[:2] = 1
    score = 0.0
    for row, own in zip(chances, likelihoods, strict=True):
        ahead *= own[stretch.phones]
        total = ahead.sum()
        score += math.log(total)
        np.maximum(ahead / total, _LEAST, out=row)
        ahead = row * stay
        ahead[1:] += row[:-1] * go_on
        ahead[2:] += row[:-2] * skip
    behind = np.ones(len(stay))
    for row, own in zip(chances[::-1], likelihoods[::-1], strict=True):
        row *= behind
        row /= row.sum()
        behind *= own[stretch.phones]
        later = np.maximum(behind / behind.sum(), _LEAST)
        behind = later * stay
        behind[:-1] += later[1:] * go_on
        behind[:-2] += later[2:] * skip
    return _Posteriors(chances, score / len(chances))


def _likelihoods(stretch: Stretch, means: Doubles, variances: Doubles) -> Doubles:
    scores = stretch.steps @ (means / variances).T - (means**2 / variances).sum(axis=1) / 2
    odds = np.exp(np.maximum(_ACOUSTIC_SCALE * (scores - scores.max(axis=1, keepdims=True)), -20))
    is_odd = stretch.is_pause[:, None] != (np.arange(len(means)) == PAUSE)
    return np.where(is_odd, _AGAINST_ENERGY * odds, odds)


def _pieces(stretch: Stretch, chances: Doubles) -> Iterator[Piece]:
    """Cuts between words, where the likeliest states agree with the order of the transcript."""
    states = chances.argmax(axis=1)
    words_before = np.cumsum(stretch.phones == PAUSE)[states] - 1
    cuts = [0]
    for step in (1 + np.flatnonzero(np.diff(words_before))).tolist():
        if step >= cuts[-1] + _USUAL_PIECE:
            cuts.append(step)
    for first, end in itertools.pairwise(cuts):
        if (np.diff(words_before[first : end + 1]) >= 0).all():
            words = range(words_before[first], words_before[end])
            yield Piece(range(first * _STEP, end * _STEP), words)


def _shuffled(stretch: Stretch) -> Stretch:
    """With the same words in another order."""
    words = np.split(stretch.phones[1:], np.flatnonzero(stretch.phones == PAUSE)[1:])
    order = np.random.default_rng(0).permutation(len(words))
    return stretch._replace(phones=np.concatenate([stretch.phones[:1], *(words[n] for n in order)]))


def _sure_pieces(stretch: Stretch, likelihoods: Doubles) -> list[Piece]:
    """Some path fits any words. They count as found only if they fit better than when shuffled."""
    paths = _weigh(stretch, likelihoods)
    lead = paths.score - _weigh(_shuffled(stretch), likelihoods).score
    return list(_pieces(stretch, paths.chances)) if lead > _LEAST_LEAD else []


def _attempt(
    stretches: Sequence[Stretch], phone_count: int, first_share: float
) -> list[list[Piece]]:
    dim = stretches[0].steps.shape[1]
    means, variances = np.zeros((phone_count, dim)), np.ones(dim)
    for share in np.geomspace(first_share, 1, _ITERATIONS):
        counts, sums = np.full(phone_count, _PRIOR_STEPS), np.zeros_like(means)
        for stretch in (_beginning(each, share) for each in stretches):
            chances = _weigh(stretch, _likelihoods(stretch, means, variances)).chances
            np.add.at(counts, stretch.phones, chances.sum(axis=0))
            np.add.at(sums, stretch.phones, chances.T @ stretch.steps)
        means = sums / counts[:, None]
        # The steps have variance 1. All phones share what their means leave of it.
        variances = np.maximum(1 - counts @ means**2 / counts.sum(), 0.05)
    return [_sure_pieces(each, _likelihoods(each, means, variances)) for each in stretches]


def find_anchors(stretches: Sequence[Stretch], phone_count: int) -> list[list[Piece]]:
    """For each stretch its sentences, counted in its own direction; none if it is in doubt."""
    found: list[list[Piece]] = [[] for _ in stretches]
    for factor, first_share in itertools.product(_PACES, _FIRST_SHARES):
        paced = [each._replace(pace=min(factor * each.pace, _FASTEST)) for each in stretches]
        attempt = _attempt(paced, phone_count, first_share)
        found = [known or new for known, new in zip(found, attempt, strict=True)]
        if 2 * sum(map(bool, found)) >= len(found):
            break
    return found
