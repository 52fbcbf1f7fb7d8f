"""Kaldi's transition model: what each transition-id of an alignment stands for."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.topology import EXIT, State, read_topologies
from fastfeat.io.objects.scalars import Ints

Key = tuple[int, int, int, int]  # Phone, HMM state, the pdf on entering it, the pdf of its loop.


class Transitions:
    """The arrays are indexed by transition-id, which counts from 1."""

    def __init__(self, parser: Parser) -> None:
        parser.expect("<TransitionModel>")
        self.topologies, self.topology_of_phone = read_topologies(parser)
        keys = _read_keys(parser)
        parser.expect("<LogProbs>")
        with np.errstate(invalid="ignore"):
            self.log_probs = parser.array(1).astype(np.float64)
        parser.expect("</LogProbs>")
        parser.expect("</TransitionModel>")

        by_number = [{state.number: state for state in each.states} for each in self.topologies]
        try:
            shapes = [by_number[self.topology_of_phone[key[0]]][key[1]] for key in keys]
        except KeyError:
            raise InputError("The model has a state that its own topology lacks.") from None
        self.states: list[tuple[Key, State]] = list(zip(keys, shapes, strict=True))
        sizes = [shape.transitions for shape in shapes]
        if not keys or len(self.log_probs) != 1 + sum(sizes) or not (self.log_probs <= 1e-3).all():
            raise InputError("The model's transition probabilities do not fit its states.")
        firsts = (1 + np.cumsum([0, *sizes[:-1]])).tolist()
        self.first_ids = dict(zip(keys, firsts, strict=True))

        self._state = np.repeat(np.arange(-1, len(keys)), [1, *sizes])
        self.phone, _, entry_pdf, loop_pdf = np.array(keys, np.int32)[self._state].T
        self._is_loop = np.zeros(len(self.log_probs), bool)
        self._ends_phone = self._is_loop.copy()
        for shape, first in zip(shapes, firsts, strict=True):
            if shape.loop >= 0:
                self._is_loop[first + shape.loop] = True
            for place, target in shape.moves:
                self._ends_phone[first + place] |= target == EXIT
        self.pdf = np.where(self._is_loop, loop_pdf, entry_pdf)
        self._spellings = np.array([f"{number} " for number in range(len(self.pdf))], object)

    def spell(self, ids: Ints) -> str:
        """As in a text archive. Looking the numbers up is four times as fast as formatting them."""
        return "".join(self._spellings.take(ids).tolist())

    def pdfs_of(self, phones: Collection[int]) -> NDArray[np.int32]:
        return np.unique(self.pdf[1:][np.isin(self.phone[1:], list(phones))])

    def costs(self, transition_scale: float, self_loop_scale: float) -> NDArray[np.float64]:
        """Whether to stay is scaled by one factor, and where to go instead by the other."""
        log_probs = np.maximum(self.log_probs, -1e10)
        staying = np.zeros(len(self.states))
        staying[self._state[self._is_loop]] = np.exp(log_probs[self._is_loop])
        leaving = np.log(np.maximum(1 - staying, 1e-10))[self._state]
        onward = self_loop_scale * leaving + transition_scale * (log_probs - leaving)
        return -np.where(self._is_loop, self_loop_scale * log_probs, onward)

    def split(self, ids: Ints, reordered: bool = True) -> tuple[Ints, NDArray[np.int64]]:
        """The phones of an alignment, and the frames at which they start, then its length."""
        ending = self._ends_phone.take(ids)
        if reordered:  # The loops of a phone's last state follow the transition that ends it.
            moves = (~self._is_loop.take(ids)).nonzero()[0]
            starts = moves[1:][ending[moves[:-1]]]
        else:
            starts = np.flatnonzero(ending[:-1]) + 1
        bounds = np.concatenate([[0], starts, [len(ids)]]) if len(ids) else np.zeros(1, np.int64)
        return self.phone[ids[bounds[:-1]]], bounds

    def check(self, ids: Ints) -> bool:
        """Raise unless this is a path through the model's HMMs. Returns whether it is reordered."""
        if len(ids) and not 0 < ids.min() <= ids.max() < len(self.log_probs):
            wrong = ids.min() if ids.min() < 1 else ids.max()
            raise _foreign(f"it has the transition-id {wrong}, of {len(self.log_probs) - 1}")
        states, loops = self._state[ids], self._is_loop[ids]
        same = states[1:] == states[:-1]
        reordered = bool((same | ~loops[1:]).all() and not loops[:1].any())
        if not reordered and not (same | ~loops[:-1]).all():
            raise _foreign("a self-loop stands apart from its state")
        phone, allowed = None, None
        for move in ids[~loops].tolist():
            key, shape = self.states[self._state[move]]
            topology = self.topologies[self.topology_of_phone[key[0]]]
            targets = topology.entries if allowed is None else allowed
            if phone not in (None, key[0]) or not any(topology.states[t] is shape for t in targets):
                raise _foreign(f"the transition-id {move} cannot follow the one before it")
            allowed = [to for place, to in shape.moves if place == move - self.first_ids[key]]
            phone, allowed = (None, None) if EXIT in allowed else (key[0], allowed)
        return reordered


def _foreign(evidence: str) -> InputError:
    return InputError(f"The alignment was not made with this model: {evidence}.")


def _read_keys(parser: Parser) -> list[Key]:
    tag = parser.expect("<Triples>", "<Tuples>")
    keys = []
    for _ in range(parser.count()):
        phone, state, pdf = parser.integer(), parser.integer(), parser.integer()
        keys.append((phone, state, pdf, parser.integer() if tag == "<Tuples>" else pdf))
    parser.expect(tag.replace("<", "</"))
    return keys
