"""The stages with tied triphones: on deltas, on LDA with MLLT, and with SAT. And MAP adaptation."""

from dataclasses import dataclass, replace

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.align.models.acoustic_model import AcousticModel, mfa_front_end
from fastfeat.gmm.fmllr import IGNORED, FmllrStats
from fastfeat.gmm.mixtures import Doubles
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions, initial_transitions
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.estimation import gaussians, transforms, tree
from fastfeat.training.estimation.hmms import SPEECH_HMM, convert_ids, frame_contexts
from fastfeat.training.estimation.moments import Moments
from fastfeat.training.estimation.tree import CENTRE, LEFT, RIGHT, STATE, ContextStats
from fastfeat.training.shards import UNALIGNED, TrainingSet, TrainingShard
from fastfeat.training.stages import viterbi
from fastfeat.training.stages.viterbi import Iterations, ModelSize

ON_DELTAS = Iterations(16, grow_until=12, realign_at={6, 12})
WITH_TRANSFORMS = ON_DELTAS._replace(transform_at={2, 4, 8})

LDA_CONTEXT = 3  # Frames on each side. MFA's format allows no other number.
LDA_DIM = 24  # More dimensions gave worse boundaries, and need more speech for fMLLR.
MAP_PRIOR_FRAMES = 20.0


def _aligned_contexts(transitions: Transitions, shard: TrainingShard) -> Ints:
    """A row for each frame that is aligned."""
    rows = [frame_contexts(transitions, path) for _, path in shard.paths()]
    return np.vstack([np.empty((0, 4), np.int32), *rows])


def _tree_stats(model: AcousticModel, shard: TrainingShard) -> ContextStats:
    frames = shard.features(model.lda)[shard.alignment != UNALIGNED]
    contexts = _aligned_contexts(model.gmm.transitions, shard)
    # Silence and noise sound the same whatever their neighbours.
    is_speech = ~np.isin(contexts[:, CENTRE], model.phones.non_speech)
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


def _tie_states(data: TrainingSet, model: AcousticModel, leaves: int) -> AcousticModel:
    """Build a new tree from the alignments, and start a model with one Gaussian for each leaf."""
    stats = data.sum(_tree_stats, model)
    old = model.gmm.transitions
    # The neighbours colour the middle state least.
    middles = stats.contexts[:, STATE] == (len(old.topology.hmms[SPEECH_HMM]) - 1) // 2
    phone_count = 1 + max(old.topology.hmm_of_phone)
    phones = stats.moments[middles].pooled(stats.contexts[middles, CENTRE], phone_count)
    questions = tree.cluster_questions(phones)
    built = tree.build_tree(stats, questions, old.topology, tree.TreeLimits(leaves))
    new = initial_transitions(old.topology, built)
    converted = zip(data.map(_converted_alignment, old, new, built), data.shards, strict=True)
    data.shards = [shard.with_alignment(ids) for ids, shard in converted]
    by_pdf = stats.moments.pooled(tree.pdfs_of_contexts(built, stats.contexts), built.num_pdfs)
    gmm = GmmHmm(new, gaussians.single_gaussians(by_pdf))
    return replace(model, gmm=gmm, speaker_independent=None, tree=built)


def train_deltas(data: TrainingSet, previous: AcousticModel, size: ModelSize) -> AcousticModel:
    viterbi.realign(data, previous)
    return viterbi.iterate(data, _tie_states(data, previous, size.leaves), ON_DELTAS, size)


def _lda_stats(model: AcousticModel, shard: TrainingShard) -> transforms.LdaStats:
    pdfs = viterbi.speech_pdfs(model, shard)
    splicing = np.eye((2 * LDA_CONTEXT + 1) * shard.stored.dim, dtype=np.float32)
    is_speech = pdfs != IGNORED
    frames = shard.features(splicing)[is_speech]
    return transforms.lda_stats(frames, pdfs[is_speech], model.gmm.mixtures.num_pdfs)


@dataclass(frozen=True, eq=False)
class _MlltStats:
    moments: Moments
    products: Doubles

    def __add__(self, other: "_MlltStats") -> "_MlltStats":
        return _MlltStats(self.moments + other.moments, self.products + other.products)


def _mllt_stats(model: AcousticModel, shard: TrainingShard) -> _MlltStats:
    mixtures = model.gmm.mixtures
    features, pdfs = shard.features(model.lda), viterbi.speech_pdfs(model, shard)
    fmllr = FmllrStats(mixtures)
    fmllr.add(features, pdfs)
    moments = gaussians.accumulate(mixtures, features, pdfs).moments
    return _MlltStats(moments, fmllr.sums().quadratic[:, :-1, :-1])


def _estimate_mllt(data: TrainingSet, model: AcousticModel) -> AcousticModel:
    """The rotation goes into the LDA matrix, and the means turn with the features."""
    stats, mixtures = data.sum(_mllt_stats, model), model.gmm.mixtures
    scatters = transforms.scatters_around_means(mixtures, stats.moments, stats.products)
    rotation = transforms.estimate_mllt(scatters, float(stats.moments.counts.sum()))
    turned = replace(mixtures, means=mixtures.means @ rotation.T)
    assert model.lda is not None
    front_end = mfa_front_end((rotation @ model.lda).astype(np.float32))
    return replace(model, gmm=model.gmm._replace(mixtures=turned), front_end=front_end)


def train_lda_mllt(data: TrainingSet, previous: AcousticModel, size: ModelSize) -> AcousticModel:
    viterbi.realign(data, previous)
    stats = data.sum(_lda_stats, previous)
    if not stats.classes.counts.any():
        raise InputError("The transcripts that can be aligned hold only noise and silence.")
    lda = transforms.estimate_lda(stats, LDA_DIM).astype(np.float32)
    model = _tie_states(data, replace(previous, front_end=mfa_front_end(lda)), size.leaves)
    return viterbi.iterate(data, model, WITH_TRANSFORMS, size, _estimate_mllt)


def _unadapted_moments(model: AcousticModel, shard: TrainingShard) -> Moments:
    """Of the unadapted frames, shared among the Gaussians as the adapted ones are."""
    pdfs = viterbi.frame_pdfs(model.gmm.transitions, shard.transition_ids())
    adapted, unadapted = shard.features(model.lda), shard.features(model.lda, adapted=False)
    return gaussians.accumulate(model.gmm.mixtures, adapted, pdfs, summed=unadapted).moments


def train_sat(data: TrainingSet, previous: AcousticModel, size: ModelSize) -> AcousticModel:
    viterbi.align_new_shards(data, previous)
    viterbi.estimate_fmllr(data, previous)
    model = _tie_states(data, previous, size.leaves)
    model = viterbi.iterate(data, model, WITH_TRANSFORMS, size, viterbi.estimate_fmllr)
    # final.alimdl: the same Gaussians, re-estimated on unadapted features.
    moments = data.sum(_unadapted_moments, model)
    unadapted = gaussians.reestimate(model.gmm.mixtures, moments, drop_rare=False)
    return replace(model, speaker_independent=model.gmm._replace(mixtures=unadapted))


def adapt_means(data: TrainingSet, original: AcousticModel) -> AcousticModel:
    """Move the means of an existing model towards the corpus."""

    def moved(gmm: GmmHmm, moments: Moments) -> GmmHmm:
        mixtures = gaussians.adapt_means(gmm.mixtures, moments, MAP_PRIOR_FRAMES)
        return gmm._replace(mixtures=mixtures)

    data.widens_beam = True  # The model may suit the corpus badly; that is why it is adapted.
    viterbi.align_new_shards(data, original)
    stats, unadapted = data.sum(viterbi.model_stats, original), original.speaker_independent
    if unadapted:
        unadapted = moved(unadapted, data.sum(_unadapted_moments, original))
    data.on_iteration(1, stats.mean_log_likelihood)
    gmm = moved(original.gmm, stats.gaussians)
    return replace(original, gmm=gmm, speaker_independent=unadapted)
