"""Monophones from a flat start."""

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions, initial_transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.estimation.gaussians import single_gaussians
from fastfeat.training.estimation.hmms import make_topology
from fastfeat.training.estimation.moments import Moments, group_moments
from fastfeat.training.estimation.tree import monophone_tree
from fastfeat.training.shards import TrainingSet, TrainingShard
from fastfeat.training.stages.viterbi import Iterations, ModelSize, iterate
from fastfeat.training.trainee import Trainee

ITERATIONS = Iterations(
    40,
    grow_until=30,
    realign_at={*range(1, 10), *range(10, 20, 2), *range(20, 40, 3)},
    boost_silence=1.25,
)

_QUIET = 0.25  # Of the way from an utterance's quietest frames to its loudest.
SHORTEST_PAUSE = 15  # In frames. The closure of a stop is shorter.


def find_pauses(energies: Floats) -> NDArray[np.bool_]:
    """Quiet frames in long runs, or at either end."""
    low, high = np.quantile(energies, [0.02, 0.9])
    is_pause = energies <= low + _QUIET * (high - low)
    edges = np.flatnonzero(np.diff(is_pause, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        if end - start < SHORTEST_PAUSE and start > 0 and end < len(energies):
            is_pause[start:end] = False
    return is_pause


def _spread(pdfs: list[int], frames: int) -> Ints:
    return np.array(pdfs, np.int32)[np.arange(frames) * len(pdfs) // max(frames, 1)]


def flat_alignment(speech: list[int], silence: list[int], is_pause: NDArray[np.bool_]) -> Ints:
    """The pdfs of `speech` share equally what is no pause; those of `silence`, each pause."""
    if (spoken := int(np.count_nonzero(~is_pause))) < len(speech):
        return _spread(speech, len(is_pause))
    pdfs = np.empty(len(is_pause), np.int32)
    pdfs[~is_pause] = _spread(speech, spoken)
    edges = np.flatnonzero(np.diff(is_pause, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        pdfs[start:end] = _spread(silence, end - start)
    return pdfs


def _flat_moments(transitions: Transitions, phones: PhoneSet, shard: TrainingShard) -> Moments:
    pdfs_of_phone: dict[int, list[int]] = {}
    for state in transitions.states:
        pdfs_of_phone.setdefault(state.phone, []).append(state.entry_pdf)
    silence = pdfs_of_phone[phones.ids[phones.silence]]
    features, alignments = shard.features(None), []
    for number, utterance in enumerate(shard.utterances):
        speech = []
        for place, word in enumerate(utterance.words, number):
            # Pronunciations take turns, so that each of their phones gets some frames.
            choices = shard.entries[word]
            for phone in phones.numbers(choices[place % len(choices)].phones):
                speech += pdfs_of_phone[phone]
        is_pause = find_pauses(features[shard.rows_of(number), 0])
        alignments.append(flat_alignment(speech, silence, is_pause))
    return group_moments(features, np.concatenate(alignments), len(transitions.states))


def train(data: TrainingSet, phones: PhoneSet, size: ModelSize) -> Trainee:
    topology = make_topology(phones)
    tree = monophone_tree(topology)
    transitions = initial_transitions(topology, tree)
    mixtures = single_gaussians(data.sum(_flat_moments, transitions, phones))
    flat = Trainee(GmmHmm(transitions, mixtures), tree, phones)
    return iterate(data, flat, ITERATIONS, size)
