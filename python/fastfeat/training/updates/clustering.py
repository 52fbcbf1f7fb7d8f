"""Joins groups of frames from the bottom up, always where the least likelihood is lost."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.mixtures import Doubles
from fastfeat.training.updates.moments import Moments


class Merge(NamedTuple):
    members: list[int]  # Of the cluster that it makes.
    loss: float


def cheapest_merges(groups: Moments, floor: Doubles) -> Iterator[Merge]:
    """Yield each merge in turn, until one cluster is left."""
    clusters = Moments(groups.table.copy())
    members = [[index] for index in range(len(groups))]
    scores = clusters.log_likelihoods(floor)
    is_gone = np.zeros(len(groups), bool)
    losses = np.empty((len(groups), len(groups)))

    def weigh(index: int) -> None:
        row = scores + scores[index] - (clusters + clusters[index]).log_likelihoods(floor)
        row[is_gone] = row[index] = np.inf
        losses[index] = losses[:, index] = row

    for index in range(len(groups)):
        weigh(index)
    for _ in range(len(groups) - 1):
        kept, gone = divmod(int(losses.argmin()), len(groups))
        members[kept] = members[kept] + members[gone]
        yield Merge(members[kept], float(losses[kept, gone]))
        clusters.table[kept] += clusters.table[gone]
        scores[kept] = clusters[kept].log_likelihoods(floor)
        is_gone[gone] = True
        losses[gone] = losses[:, gone] = np.inf
        weigh(kept)


def cluster_questions(phones: Moments) -> NDArray[np.bool_]:
    """A row for each set of phones that a tree may ask about: each alone, and each cluster.

    `phones` has a group for each phone's number. Those without frames are in no set.
    """
    seen = np.flatnonzero(phones.counts)
    merges = cheapest_merges(phones[seen], phones.variance_floor())
    sets = [[index] for index in range(len(seen))] + [merge.members for merge in merges]
    questions = np.zeros((len(sets), len(phones)), bool)
    for question, members in zip(questions, sets, strict=True):
        question[seen[members]] = True
    return questions
