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

SPEECH_STATES = 3
LEAST_FRAMES = 5  # A state with fewer keeps its probabilities.
LEAST_PROBABILITY = 0.01

_END = HmmState(NO_PDF, NO_PDF, [], [])


def _stay_or_go_on(number: int) -> HmmState:
    return HmmState(number, number, [number, number + 1], [0.75, 0.25])


def _choose_among(number: int, targets: list[int]) -> HmmState:
    return HmmState(number, number, targets, [1 / len(targets)] * len(targets))


def make_topology(phones: PhoneSet) -> Topology:
    """Speech passes through its states in order, and may skip. Silence wanders in its middle."""
    speech = [_choose_among(0, [1, 2, 3]), _choose_among(1, [1, 2]), _choose_among(2, [3])]
    middle = [_choose_among(number, [1, 2, 3, 4]) for number in (1, 2, 3)]
    silence = [_choose_among(0, [0, 1, 2, 3]), *middle, _stay_or_go_on(4)]
    is_speech = {phone: int(phone not in phones.non_speech) for phone in phones.ids.values()}
    return Topology([[*silence, _END], [*speech, _END]], is_speech)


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
