"""The statistics of each HMM state of each phone between its neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.updates.moments import Moments

# The columns of a context. The first three are a tree's keys; beyond an utterance is phone 0.
LEFT, CENTRE, RIGHT, STATE = range(4)

_RANGES = (1 << 16, 1 << 16, 1 << 16, 1 << 8)
_FRAMES_AT_ONCE = 20_000


class DistinctContexts(NamedTuple):
    rows: Ints  # In order.
    labels: NDArray[Any]  # For each given row, its index among those.


def distinct_contexts(contexts: Ints) -> DistinctContexts:
    codes = np.ravel_multi_index(tuple(contexts.T), _RANGES)
    _, firsts, labels = np.unique(codes, return_index=True, return_inverse=True)
    return DistinctContexts(contexts[firsts], labels)


@dataclass(frozen=True, eq=False)
class ContextStats:
    contexts: Ints  # A row for each that occurred.
    moments: Moments

    def __add__(self, other: "ContextStats") -> "ContextStats":
        contexts, labels = distinct_contexts(np.vstack([self.contexts, other.contexts]))
        table = np.zeros((len(contexts), self.moments.table.shape[1]))
        table[labels[: len(self.contexts)]] = self.moments.table
        table[labels[len(self.contexts) :]] += other.moments.table
        return ContextStats(contexts, Moments(table))


def group_moments(frames: Floats, labels: NDArray[Any], size: int) -> Moments:
    """Group i has the frames whose label is i."""
    total = Moments(np.zeros((size, 1 + 2 * frames.shape[1])))
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        piece = slice(first, first + _FRAMES_AT_ONCE)
        total += Moments.of_frames(frames[piece]).pooled(labels[piece], size)
    return total


def context_stats(frames: Floats, contexts: Ints) -> ContextStats:
    """`contexts` has a row for each frame."""
    distinct, labels = distinct_contexts(contexts)
    return ContextStats(distinct, group_moments(frames, labels, len(distinct)))
