"""Kaldi's transition model: what each transition-id of an alignment stands for."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.topology import (
    EXIT,
    EmittingState,
    HmmShape,
    Topology,
    has_two_classes,
    read_topology,
    shape_of,
    write_topology,
)
from fastfeat.gmm.tree import PhoneClass, Tree, possible_pdfs
from fastfeat.io.objects.scalars import Ints


class TiedState(NamedTuple):
    """A state of a phone's HMM, with the pdfs that it has in some contexts."""

    phone: int
    number: int
    entry_pdf: int
    loop_pdf: int


class IdTable(NamedTuple):
    """Arrays indexed by transition-id, which counts from 1."""

    state: NDArray[np.int64]  # An index into `Transitions.states`.
    phone: Ints
    pdf: Ints
    is_loop: NDArray[np.bool_]
    ends_phone: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Transitions:
    """The transitions of the states are numbered in order; `log_probs` is indexed by those ids."""

    topology: Topology
    states: list[TiedState]
    log_probs: NDArray[np.float64]

    @functools.cached_property
    def hmm_shapes(self) -> list[HmmShape]:
        return [shape_of(hmm) for hmm in self.topology.hmms]

    @functools.cached_property
    def state_shapes(self) -> list[EmittingState]:
        """One for each of `states`."""
        by_number = [{state.number: state for state in hmm.states} for hmm in self.hmm_shapes]
        hmm_of_phone = self.topology.hmm_of_phone
        try:
            return [by_number[hmm_of_phone[state.phone]][state.number] for state in self.states]
        except KeyError:
            raise InputError("The model has a state that its own topology lacks.") from None

    @functools.cached_property
    def first_ids(self) -> NDArray[np.int64]:
        """One for each of `states`, and then one past the last id."""
        return np.cumsum([1, *(shape.transitions for shape in self.state_shapes)])

    @functools.cached_property
    def by_id(self) -> IdTable:
        state = np.repeat(np.arange(-1, len(self.states)), np.diff(self.first_ids, prepend=0))
        phone, _, entry_pdf, loop_pdf = np.array(self.states, np.int32)[state].T
        loops, exits = [], []
        for shape, first in zip(self.state_shapes, self.first_ids.tolist(), strict=False):
            if shape.loop >= 0:
                loops.append(first + shape.loop)
            exits += [first + move.place for move in shape.moves if move.target == EXIT]
        is_loop, ends_phone = np.zeros((2, len(state)), bool)
        is_loop[loops] = ends_phone[exits] = True
        pdf = np.where(is_loop, loop_pdf, entry_pdf)
        return IdTable(state, phone.copy(), pdf, is_loop, ends_phone)

    def pdfs_of(self, phones: Collection[int]) -> Ints:
        pdfs = self.by_id.pdf[1:][np.isin(self.by_id.phone[1:], list(phones))]
        return np.flatnonzero(np.bincount(pdfs)).astype(np.int32)

    def costs(self, transition_scale: float, self_loop_scale: float) -> NDArray[np.float64]:
        """Whether to stay is scaled by one factor, and where to go instead by the other."""
        state, is_loop = self.by_id.state, self.by_id.is_loop
        log_probs = np.maximum(self.log_probs, -1e10)
        staying = np.zeros(len(self.states))
        staying[state[is_loop]] = np.exp(log_probs[is_loop])
        leaving = np.log(np.maximum(1 - staying, 1e-10))[state]
        onward = self_loop_scale * leaving + transition_scale * (log_probs - leaving)
        return -np.where(is_loop, self_loop_scale * log_probs, onward)

    def fits(self, tree: Tree) -> bool:
        """Whether some context leads to each pdf that a phone's state has here."""
        possible = possible_pdfs(tree, self.topology)
        return all(
            state.entry_pdf in possible.get(PhoneClass(state.phone, shape.entry_class), ())
            and state.loop_pdf in possible.get(PhoneClass(state.phone, shape.loop_class), ())
            for state, shape in zip(self.states, self.state_shapes, strict=True)
        )


def initial_transitions(topology: Topology, tree: Tree) -> Transitions:
    """Every state that the tree can give, with the topology's probabilities.

    Each state's self-loop must have the state's own pdf class.
    """
    possible = possible_pdfs(tree, topology)
    states, probabilities = [], [1.0]
    for phone, hmm in sorted(topology.hmm_of_phone.items()):
        for number, state in enumerate(topology.hmms[hmm]):
            for pdf in sorted(possible.get(PhoneClass(phone, state.entry_class), ())):
                states.append(TiedState(phone, number, pdf, pdf))
                probabilities += state.probabilities
    return Transitions(topology, states, np.log(probabilities))


def _read_states(parser: Parser) -> list[TiedState]:
    tag = parser.expect("<Triples>", "<Tuples>")
    rows = parser.integer_rows(parser.count(), 4 if tag == "<Tuples>" else 3)
    parser.expect(tag.replace("<", "</"))
    return [TiedState(row[0], row[1], row[2], row[-1]) for row in rows]


def read_transitions(parser: Parser) -> Transitions:
    parser.expect("<TransitionModel>")
    topology, states = read_topology(parser), _read_states(parser)
    parser.expect("<LogProbs>")
    with np.errstate(invalid="ignore"):
        log_probs = parser.array(1).astype(np.float64)
    parser.expect("</LogProbs>")
    parser.expect("</TransitionModel>")
    transitions = Transitions(topology, states, log_probs)
    if not states or len(log_probs) != transitions.first_ids[-1] or not (log_probs <= 1e-3).all():
        raise InputError("The model's transition probabilities do not fit its states.")
    return transitions


def write_transitions(out: Composer, transitions: Transitions) -> None:
    tag, columns = ("Tuples", 4) if has_two_classes(transitions.topology) else ("Triples", 3)
    out.token("<TransitionModel>")
    write_topology(out, transitions.topology)
    out.token(f"<{tag}>")
    out.integer(len(transitions.states))
    for state in transitions.states:
        out.integer(*state[:columns])
    out.token(f"</{tag}>")
    out.token("<LogProbs>")
    out.array(transitions.log_probs)
    out.token("</LogProbs>")
    out.token("</TransitionModel>")
