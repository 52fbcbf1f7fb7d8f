"""Ties the states of triphones with decision trees (Young, Odell and Woodland, 1994)."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles
from fastfeat.gmm.topology import Topology
from fastfeat.gmm.tree import LEAF, NO_NODE, PDF_CLASS, SPLIT, TABLE, Node, Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.estimation.moments import Moments, group_moments

# The columns of a context. The first three are a tree's keys; beyond an utterance is phone 0.
LEFT, CENTRE, RIGHT, STATE = range(4)

_RANGES = (1 << 16, 1 << 16, 1 << 16, 1 << 8)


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


def context_stats(frames: Floats, contexts: Ints) -> ContextStats:
    """`contexts` has a row for each frame."""
    distinct, labels = distinct_contexts(contexts)
    return ContextStats(distinct, group_moments(frames, labels, len(distinct)))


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


class TreeLimits(NamedTuple):
    leaves: int
    least_gain: float = 300.0  # Of log-likelihood, for a split.
    least_frames: float = 20.0  # On each side of a split.


class _Question(NamedTuple):
    gain: float
    side: int
    phones: NDArray[np.bool_]


@dataclass
class _Branch:
    rows: NDArray[Any]  # Of the statistics.
    question: _Question | None = None
    children: list["_Branch"] = field(default_factory=list)
    pdf: int = 0

    def leaves(self) -> list["_Branch"]:
        branches = [self]
        for branch in branches:
            branches += branch.children
        return [branch for branch in branches if not branch.children]


class _Grower(NamedTuple):
    stats: ContextStats
    questions: NDArray[np.bool_]
    limits: TreeLimits
    floor: Doubles

    def best_question(self, branch: _Branch, side: int) -> _Question:
        phones, labels = np.unique(self.stats.contexts[branch.rows, side], return_inverse=True)
        by_phone = self.stats.moments[branch.rows].pooled(labels, len(phones))
        total, answers = by_phone.total(), self.questions[:, phones]
        frames = answers @ by_phone.counts
        fewest = np.minimum(frames, total.counts - frames)
        usable = np.flatnonzero(fewest >= self.limits.least_frames)
        if not len(usable):
            return _Question(-np.inf, side, self.questions[0])
        yes = Moments(answers[usable].astype(np.float64) @ by_phone.table)
        scores = yes.log_likelihoods(self.floor) + (total - yes).log_likelihoods(self.floor)
        gain = float(scores.max() - total.log_likelihoods(self.floor))
        return _Question(gain, side, self.questions[usable[scores.argmax()]])

    def grow(self, roots: list[_Branch]) -> float:
        """Always split where the gain is highest. Returns the lowest gain that was taken."""
        waiting: list[tuple[float, int, _Branch, _Question]] = []
        arrivals = itertools.count()

        def offer(branch: _Branch) -> None:
            best = max((self.best_question(branch, s) for s in (LEFT, RIGHT)), key=lambda q: q.gain)
            if best.gain > self.limits.least_gain:
                heapq.heappush(waiting, (-best.gain, next(arrivals), branch, best))

        for root in roots:
            offer(root)
        lowest_gain = np.inf
        for _ in range(self.limits.leaves - len(roots)):
            if not waiting:
                break
            _, _, branch, question = heapq.heappop(waiting)
            is_yes = question.phones[self.stats.contexts[branch.rows, question.side]]
            branch.question, lowest_gain = question, min(lowest_gain, question.gain)
            branch.children = [_Branch(branch.rows[is_yes]), _Branch(branch.rows[~is_yes])]
            for child in branch.children:
                offer(child)
        return lowest_gain

    def number_leaves(self, root: _Branch, first_pdf: int, most_loss: float) -> int:
        """Leaves that differ less than any split gained share a pdf. Returns the next free one."""
        leaves = root.leaves()
        totals = Moments(np.array([self.stats.moments[leaf.rows].total().table for leaf in leaves]))
        clusters = np.arange(len(leaves))
        for merge in cheapest_merges(totals, self.floor):
            if merge.loss > most_loss * (1 - 1e-6):  # Rounding must not undo the last split.
                break
            clusters[merge.members] = min(merge.members)
        distinct, labels = np.unique(clusters, return_inverse=True)
        for leaf, label in zip(leaves, labels.tolist(), strict=True):
            leaf.pdf = first_pdf + label
        return first_pdf + len(distinct)


def build_tree(
    stats: ContextStats, questions: NDArray[np.bool_], topology: Topology, limits: TreeLimits
) -> Tree:
    """Each state of each phone has a root of its own, even if it never occurred."""
    roots: dict[int, list[_Branch]] = {}
    for phone, hmm in sorted(topology.hmm_of_phone.items()):
        rows = np.flatnonzero(stats.contexts[:, CENTRE] == phone)
        states = range(len(topology.hmms[hmm]) - 1)
        roots[phone] = [_Branch(rows[stats.contexts[rows, STATE] == state]) for state in states]
    every_root = list(itertools.chain.from_iterable(roots.values()))
    grower = _Grower(stats, questions, limits, stats.moments.variance_floor())
    lowest_gain, next_pdf = grower.grow(every_root), 0
    for root in every_root:
        next_pdf = grower.number_leaves(root, next_pdf, lowest_gain)
    return Tree(3, CENTRE, _nodes(roots, CENTRE))


def monophone_tree(topology: Topology) -> Tree:
    """A pdf for each state of each phone, whatever its neighbours."""
    pdfs = itertools.count()
    roots = {
        phone: [_Branch(np.empty(0), pdf=next(pdfs)) for _ in topology.hmms[hmm][:-1]]
        for phone, hmm in sorted(topology.hmm_of_phone.items())
    }
    return Tree(1, 0, _nodes(roots, 0))


def _nodes(roots: dict[int, list[_Branch]], centre: int) -> list[Node]:
    """A table of the phones, then one of each phone's states, then the branches."""
    nodes = [Node(TABLE, centre, [], [NO_NODE] * (max(roots) + 1))]
    waiting: list[tuple[Node, _Branch]] = []
    for phone, states in roots.items():
        nodes[0].children[phone] = len(nodes)
        nodes.append(Node(TABLE, PDF_CLASS, [], []))
        waiting += [(nodes[-1], root) for root in states]
    for parent, branch in waiting:
        parent.children.append(len(nodes))
        if branch.question is None:
            nodes.append(Node(LEAF, 0, [branch.pdf], []))
        else:
            phones = np.flatnonzero(branch.question.phones).tolist()
            nodes.append(Node(SPLIT, branch.question.side, phones, []))
            waiting += [(nodes[-1], child) for child in branch.children]
    return nodes


def pdfs_of_contexts(tree: Tree, contexts: Ints) -> Ints:
    """Send each row down a tree that was built here."""
    pdfs = np.empty(len(contexts), np.int32)
    waiting = [(0, np.arange(len(contexts)))]
    while waiting:
        at, rows = waiting.pop()
        node = tree.nodes[at]
        if node.kind == LEAF:
            pdfs[rows] = node.values[0]
            continue
        column = STATE if node.key == PDF_CLASS else node.key - tree.centre + CENTRE
        values = contexts[rows, column]
        ways = values if node.kind == TABLE else np.isin(values, node.values, invert=True)
        waiting += [(node.children[way], rows[ways == way]) for way in np.unique(ways).tolist()]
    return pdfs
