"""Builds a new tree from the shards' alignments, and starts a model with it."""

import numpy as np

from fastfeat.gmm.model import Model
from fastfeat.gmm.transitions import Transitions, initial_transitions
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.hmms import convert_ids, frame_contexts
from fastfeat.training.stored_shards import UNALIGNED, TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.clustering import cluster_questions
from fastfeat.training.updates.contexts import (
    CENTRE,
    LEFT,
    RIGHT,
    STATE,
    ContextStats,
    context_stats,
    distinct_contexts,
)
from fastfeat.training.updates.gaussians import single_gaussians
from fastfeat.training.updates.tying import TreeLimits, build_tree, pdfs_of_contexts
from fastfeat.training.workbench import Workbench

_MIDDLE_STATE = 1  # The one that the neighbours colour least.


def _aligned_contexts(transitions: Transitions, shard: TrainingShard) -> Ints:
    """A row for each frame that is aligned."""
    rows = [frame_contexts(transitions, path) for _, path in shard.paths()]
    return np.vstack([np.empty((0, 4), np.int32), *rows])


def _shard_stats(trained: Trainee, shard: TrainingShard) -> ContextStats:
    frames = shard.features(trained.lda)[shard.alignment() != UNALIGNED]
    contexts = _aligned_contexts(trained.model.transitions, shard)
    # Silence and noise sound the same whatever their neighbours.
    is_speech = ~np.isin(contexts[:, CENTRE], trained.phones.non_speech)
    contexts[:, [LEFT, RIGHT]] *= is_speech[:, None]
    return context_stats(frames, contexts)


def _convert_alignment(
    old: Transitions, new: Transitions, tree: Tree, shard: TrainingShard
) -> None:
    contexts, labels = distinct_contexts(_aligned_contexts(old, shard))
    ids = shard.alignment()
    is_aligned = ids != UNALIGNED
    ids[is_aligned] = convert_ids(
        ids[is_aligned], old, new, pdfs_of_contexts(tree, contexts)[labels]
    )
    shard.save_alignment(ids)


def retie(bench: Workbench, trained: Trainee, leaves: int) -> Trainee:
    """One Gaussian for each leaf. Of `trained`, only the transitions and the LDA are read."""
    stats = bench.total(_shard_stats, trained)
    old = trained.model.transitions
    middles = stats.contexts[:, STATE] == _MIDDLE_STATE
    phone_count = 1 + max(old.topology.hmm_of_phone)
    phones = stats.moments[middles].pooled(stats.contexts[middles, CENTRE], phone_count)
    tree = build_tree(stats, cluster_questions(phones), old.topology, TreeLimits(leaves))
    new = initial_transitions(old.topology, tree)
    bench.run(_convert_alignment, old, new, tree)
    by_pdf = stats.moments.pooled(pdfs_of_contexts(tree, stats.contexts), tree.num_pdfs)
    model = Model(new, single_gaussians(by_pdf))
    return trained._replace(model=model, unadapted_model=None, tree=tree)
