"""The HMMs that are trained: their topology, their transition probabilities, and paths in them."""

import dataclasses
import functools

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.paths import split_into_phones
from fastfeat.gmm.topology import NO_PDF, HmmState, Topology
from fastfeat.gmm.transitions import Transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.training.estimation.tree import CENTRE, LEFT, RIGHT, STATE

SILENCE_HMM, SPEECH_HMM = range(2)
SPEECH_STATES = 5
SHORTEST_PHONE = 3  # In frames.
LEAST_FRAMES = 5  # A state with fewer keeps its probabilities.
LEAST_PROBABILITY = 0.01

_DECAY_STATES, _STEADY_STATES = 6, 3  # Of silence.


def _hmm(targets: list[list[int]]) -> list[HmmState]:
    """Each state goes to any of its targets alike."""
    states = [HmmState(n, n, own, [1 / len(own)] * len(own)) for n, own in enumerate(targets)]
    return [*states, HmmState(NO_PDF, NO_PDF, [], [])]


def make_topology(phones: PhoneSet, shortest: int = SHORTEST_PHONE) -> Topology:
    """A phone lasts at least `shortest` frames, from 3 to 5.

    Only the middle of an HMM loops. A state at its edge that looped would learn the neighbour's
    sound, and draw the boundary further into it with each iteration. Silence opens with a few
    frames in which the last sound may die away.
    """
    speech = [[1, 2] if shortest < 4 else [1], [2], [2, 3, 4] if shortest < 5 else [2, 3], [4], [5]]
    onset = _DECAY_STATES + _STEADY_STATES
    steady = list(range(_DECAY_STATES, onset))
    decay = [[following, *steady] for following in range(1, _DECAY_STATES)] + [steady]
    silence = [*decay, *[[*steady, onset]] * _STEADY_STATES, [onset + 1]]
    hmm_of_phone = dict.fromkeys(phones.ids.values(), SPEECH_HMM)
    hmm_of_phone[phones.ids[phones.silence]] = SILENCE_HMM
    return Topology([_hmm(silence), _hmm(speech)], hmm_of_phone)


def states_by_position(
    lengths: NDArray[np.int64], is_silence: NDArray[np.bool_], is_first: NDArray[np.bool_]
) -> Ints:
    """A state for each frame of consecutive phones, without a model.

    The states at an HMM's edges take a frame each, and those that loop share the rest. A silence
    that `is_first` in its utterance has one frame of decay.
    """
    edge = SPEECH_STATES // 2
    shapes = np.where(is_silence[:, None], (_DECAY_STATES, _STEADY_STATES, 1), (edge, 1, edge))
    opening, looping, closing = np.repeat(shapes, lengths, axis=0).T
    opened = np.where(np.repeat(is_silence & is_first, lengths), 1, opening)
    length = np.repeat(lengths, lengths)
    left = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(length))
    passed = length - left
    states = np.where(passed < opened, passed, opening + passed * looping // length)
    return np.where(left <= closing, opening + looping + closing - left, states).astype(np.int32)


def first_ids_of_pdfs(transitions: Transitions) -> Ints:
    """For a tree that was built here, in which a pdf belongs to one state of one phone."""
    ids = np.zeros(len(transitions.states), np.int32)
    ids[[state.entry_pdf for state in transitions.states]] = transitions.first_ids[:-1]
    return ids


def frame_contexts(transitions: Transitions, ids: Ints) -> Ints:
    """A row for each frame of one utterance: the phones around it, and its state's number."""
    phones, bounds = split_into_phones(transitions, ids)
    contexts = np.zeros((len(phones), 4), np.int32)
    contexts[1:, LEFT], contexts[:, CENTRE], contexts[:-1, RIGHT] = phones[:-1], phones, phones[1:]
    contexts = np.repeat(contexts, np.diff(bounds), axis=0)
    contexts[:, STATE] = _state_numbers(transitions)[transitions.by_id.state[ids]]
    return contexts


@functools.lru_cache(maxsize=1)
def _state_numbers(transitions: Transitions) -> NDArray[np.int64]:
    return np.array([state.number for state in transitions.states])


def convert_ids(ids: Ints, old: Transitions, new: Transitions, new_pdfs: Ints) -> Ints:
    """The same path through the same HMMs, when another tree gives the frames their pdfs."""
    places = ids - old.first_ids[old.by_id.state[ids]]
    return (first_ids_of_pdfs(new)[new_pdfs] + places).astype(np.int32)


def reestimate_transitions(transitions: Transitions, counts: NDArray[np.int64]) -> Transitions:
    """`counts` says how often each transition-id occurred."""
    states = transitions.by_id.state[1:]
    frames = np.bincount(states, counts[1:])[states]
    probabilities = np.maximum(counts[1:] / np.maximum(frames, 1), LEAST_PROBABILITY)
    probabilities /= np.bincount(states, probabilities)[states]
    log_probs = np.where(frames >= LEAST_FRAMES, np.log(probabilities), transitions.log_probs[1:])
    return dataclasses.replace(transitions, log_probs=np.append(0.0, log_probs))
