"""The stages with tied triphones: on deltas, on LDA with MLLT, and with SAT. And MAP adaptation."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.gmm.mixtures import Doubles
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions, initial_transitions
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.estimation import gaussians, transforms, tree
from fastfeat.training.estimation.hmms import convert_ids, frame_contexts
from fastfeat.training.estimation.moments import Moments
from fastfeat.training.estimation.tree import CENTRE, LEFT, RIGHT, STATE, ContextStats
from fastfeat.training.shards import UNALIGNED, TrainingSet, TrainingShard
from fastfeat.training.stages import viterbi
from fastfeat.training.stages.viterbi import Iterations, ModelSize
from fastfeat.training.trainee import Trainee

ON_DELTAS = Iterations(35, grow_until=25, realign_at={10, 20, 30}, boost_silence=1.25)
WITH_TRANSFORMS = Iterations(35, grow_until=25, realign_at={10, 20, 30}, transform_at={2, 4, 6, 12})

LDA_CONTEXT = 3  # Frames on each side. MFA's format allows no other number.
LDA_DIM = 40
MAP_PRIOR_FRAMES = 20.0

_MIDDLE_STATE = 1  # The one that the neighbours colour least.


def _aligned_contexts(transitions: Transitions, shard: TrainingShard) -> Ints:
    """A row for each frame that is aligned."""
    rows = [frame_contexts(transitions, path) for _, path in shard.paths()]
    return np.vstack([np.empty((0, 4), np.int32), *rows])


def _tree_stats(trained: Trainee, shard: TrainingShard) -> ContextStats:
    frames = shard.features(trained.lda)[shard.alignment != UNALIGNED]
    contexts = _aligned_contexts(trained.model.transitions, shard)
    # Silence and noise sound the same whatever their neighbours.
    is_speech = ~np.isin(contexts[:, CENTRE], trained.phones.non_speech)
    contexts[:, [LEFT, RIGHT]] *= is_speech[:, None]
    return tree.context_stats(frames, contexts)


def _converted_alignment(
    old: Transitions, new: Transitions, new_tree: Tree, shard: TrainingShard
) -> Ints:
    contexts, labels = tree.distinct_contexts(_aligned_contexts(old, shard))
    ids, is_aligned = shard.transition_ids(), shard.alignment != UNALIGNED
    pdfs = tree.pdfs_of_contexts(new_tree, contexts)[labels]
    ids[is_aligned] = convert_ids(ids[is_aligned], old, new, pdfs)
    return ids


def _tie_states(data: TrainingSet, trained: Trainee, leaves: int) -> Trainee:
    """Build a new tree from the alignments, and start a model with one Gaussian for each leaf."""
    stats = data.sum(_tree_stats, trained)
    old = trained.model.transitions
    middles = stats.contexts[:, STATE] == _MIDDLE_STATE
    phone_count = 1 + max(old.topology.hmm_of_phone)
    phones = stats.moments[middles].pooled(stats.contexts[middles, CENTRE], phone_count)
    questions = tree.cluster_questions(phones)
    built = tree.build_tree(stats, questions, old.topology, tree.TreeLimits(leaves))
    new = initial_transitions(old.topology, built)
    converted = zip(data.map(_converted_alignment, old, new, built), data.shards, strict=True)
    data.shards = [shard.with_alignment(ids) for ids, shard in converted]
    by_pdf = stats.moments.pooled(tree.pdfs_of_contexts(built, stats.contexts), built.num_pdfs)
    model = GmmHmm(new, gaussians.single_gaussians(by_pdf))
    return trained._replace(model=model, unadapted_model=None, tree=built)


def train_deltas(data: TrainingSet, previous: Trainee, size: ModelSize) -> Trainee:
    viterbi.realign(data, previous, ON_DELTAS.boost_silence)
    return viterbi.iterate(data, _tie_states(data, previous, size.leaves), ON_DELTAS, size)


def _lda_stats(trained: Trainee, shard: TrainingShard) -> transforms.LdaStats:
    pdfs = viterbi.speech_pdfs(trained, shard)
    splicing = np.eye((2 * LDA_CONTEXT + 1) * shard.file.dim, dtype=np.float32)
    is_speech = pdfs != gaussians.LEFT_OUT
    frames = shard.features(splicing)[is_speech]
    return transforms.lda_stats(frames, pdfs[is_speech], trained.model.mixtures.num_pdfs)


@dataclass(frozen=True, eq=False)
class _MlltStats:
    moments: Moments
    products: Doubles

    def __add__(self, other: "_MlltStats") -> "_MlltStats":
        return _MlltStats(self.moments + other.moments, self.products + other.products)


def _mllt_stats(trained: Trainee, shard: TrainingShard) -> _MlltStats:
    mixtures = trained.model.mixtures
    features, pdfs = shard.features(trained.lda), viterbi.speech_pdfs(trained, shard)
    fmllr = FmllrStats(mixtures)
    fmllr.add(features, pdfs)
    moments = gaussians.accumulate(mixtures, features, pdfs).moments
    return _MlltStats(moments, fmllr.sums().quadratic[:, :-1, :-1])


def _estimate_mllt(data: TrainingSet, trained: Trainee) -> Trainee:
    """The rotation goes into the LDA matrix, and the means turn with the features."""
    stats, mixtures = data.sum(_mllt_stats, trained), trained.model.mixtures
    scatters = transforms.scatters_around_means(mixtures, stats.moments, stats.products)
    rotation = transforms.estimate_mllt(scatters, float(stats.moments.counts.sum()))
    turned = dataclasses.replace(mixtures, means=mixtures.means @ rotation.T)
    assert trained.lda is not None
    lda = (rotation @ trained.lda).astype(np.float32)
    return trained._replace(model=trained.model._replace(mixtures=turned), lda=lda)


def train_lda_mllt(data: TrainingSet, previous: Trainee, size: ModelSize) -> Trainee:
    viterbi.realign(data, previous)
    stats = data.sum(_lda_stats, previous)
    if not stats.classes.counts.any():
        raise InputError("The transcripts that can be aligned hold only noise and silence.")
    lda = transforms.estimate_lda(stats, LDA_DIM).astype(np.float32)
    trained = _tie_states(data, previous._replace(lda=lda), size.leaves)
    return viterbi.iterate(data, trained, WITH_TRANSFORMS, size, _estimate_mllt)


def _unadapted_moments(trained: Trainee, shard: TrainingShard) -> Moments:
    """Of the unadapted frames, shared among the Gaussians as the adapted ones are."""
    pdfs = viterbi.frame_pdfs(trained.model.transitions, shard.transition_ids())
    adapted, unadapted = shard.features(trained.lda), shard.features(trained.lda, adapted=False)
    return gaussians.accumulate(trained.model.mixtures, adapted, pdfs, summed=unadapted).moments


def train_sat(data: TrainingSet, previous: Trainee, size: ModelSize) -> Trainee:
    viterbi.align_new_shards(data, previous)
    viterbi.estimate_fmllr(data, previous)
    trained = _tie_states(data, previous, size.leaves)
    trained = viterbi.iterate(data, trained, WITH_TRANSFORMS, size, viterbi.estimate_fmllr)
    # final.alimdl: the same Gaussians, re-estimated on unadapted features.
    moments = data.sum(_unadapted_moments, trained)
    unadapted = gaussians.reestimate(trained.model.mixtures, moments, drop_rare=False)
    return trained._replace(unadapted_model=trained.model._replace(mixtures=unadapted))


def adapt_means(data: TrainingSet, original: Trainee, size: ModelSize) -> Trainee:
    """Move the means of an existing model towards the corpus. Its size stays."""

    def moved(model: GmmHmm, moments: Moments) -> GmmHmm:
        mixtures = gaussians.adapt_means(model.mixtures, moments, MAP_PRIOR_FRAMES)
        return model._replace(mixtures=mixtures)

    data.widens_beam = True  # The model may suit the corpus badly; that is why it is adapted.
    viterbi.align_new_shards(data, original)
    stats, unadapted = data.sum(viterbi.model_stats, original), original.unadapted_model
    if unadapted:
        unadapted = moved(unadapted, data.sum(_unadapted_moments, original))
    data.on_iteration(1, stats.mean_log_likelihood)
    model = moved(original.model, stats.gaussians)
    return original._replace(model=model, unadapted_model=unadapted)
