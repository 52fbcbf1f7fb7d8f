"""What a sequence of transition-ids says: its phones, and whether it fits a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.gmm.topology import EXIT
from fastfeat.gmm.transitions import Transitions
from fastfeat.io.objects.scalars import Ints


class PhoneRuns(NamedTuple):
    phones: Ints
    bounds: NDArray[np.int64]  # The frame at which each starts, and then the number of frames.


def split_into_phones(transitions: Transitions, ids: Ints, reordered: bool = True) -> PhoneRuns:
    table = transitions.by_id
    ending = table.ends_phone.take(ids)
    if reordered:  # The loops of a phone's last state follow the transition that ends it.
        moves = (~table.is_loop.take(ids)).nonzero()[0]
        starts = moves[1:][ending[moves[:-1]]]
        if len(moves) and moves[0] and table.phone[ids[0]] != table.phone[ids[moves[0]]]:
            starts = np.append(moves[0], starts)  # The alignment was cut from a longer one.
    else:
        starts = np.flatnonzero(ending[:-1]) + 1
    bounds = np.concatenate([[0], starts, [len(ids)]]) if len(ids) else np.zeros(1, np.int64)
    return PhoneRuns(table.phone[ids[bounds[:-1]]], bounds)


def check_path(transitions: Transitions, ids: Ints) -> bool:
    """Raise unless this is a path through the HMMs, or part of one. Returns if it is reordered."""
    table, last = transitions.by_id, len(transitions.log_probs) - 1
    if len(ids) and not 0 < ids.min() <= ids.max() <= last:
        wrong = ids.min() if ids.min() < 1 else ids.max()
        raise _foreign(f"it has the transition-id {wrong}, of {last}")
    states, loops = table.state[ids], table.is_loop[ids]
    same = states[1:] == states[:-1]
    reordered = bool((same | ~loops[1:]).all())
    if not reordered and not (same | ~loops[:-1]).all():
        raise _foreign("a self-loop stands apart from its state")
    phone, allowed = None, None
    for count, move in enumerate(ids[~loops].tolist()):
        at = table.state[move]
        state, shape = transitions.states[at], transitions.state_shapes[at]
        hmm = transitions.hmm_shapes[transitions.topology.hmm_of_phone[state.phone]]
        targets = hmm.entries if allowed is None else allowed
        follows = phone in (None, state.phone) and any(hmm.states[t] is shape for t in targets)
        if count and not follows:
            raise _foreign(f"the transition-id {move} cannot follow the one before it")
        allowed = [to for place, to in shape.moves if place == move - transitions.first_ids[at]]
        phone, allowed = (None, None) if EXIT in allowed else (state.phone, allowed)
    return reordered


def _foreign(evidence: str) -> InputError:
    return InputError(f"The alignment was not made with this model: {evidence}.")
