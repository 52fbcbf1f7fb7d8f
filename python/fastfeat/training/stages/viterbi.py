"""Viterbi training: realignment, speakers' transforms, and the loop that estimates Gaussians."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.search import BestPath, GraphCompiler, Search, SearchOptions
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.gmm import fmllr
from fastfeat.gmm.mixtures import Doubles, Mixtures, collapsed, score_frames
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.compiled import compile_lexicon
from fastfeat.training.estimation import gaussians
from fastfeat.training.estimation.hmms import reestimate_transitions
from fastfeat.training.estimation.moments import Moments
from fastfeat.training.shards import UNALIGNED, TrainingSet, TrainingShard

NO_PATH = "No path through the words fits the audio. The transcript may be wrong."
POOR_FIT = "The words fit the audio far worse than in other utterances. They may be wrong."

_SAMPLED_FRAMES = 64
_MOST_RIVALS = 1000  # Gaussians. Scoring all of a larger model's would cost more than the search.
_DEVIATIONS_ALLOWED = 4.0
_DEVIATIONS_IN_A_MAD = 1.48
_MARGIN = 5.0  # Right transcripts of unusual speech reach this far above the median.


class ModelSize(NamedTuple):
    """Upper limits."""

    leaves: int
    gaussians: int


class Iterations(NamedTuple):
    """What happens in which iteration of a stage, counting from 1."""

    last: int
    grow_until: int = 0
    realign_at: Collection[int] = ()
    transform_at: Collection[int] = ()


@dataclass(eq=False)
class ModelStats:
    gaussians: Moments
    transitions: NDArray[np.int64]  # A count for each transition-id.
    log_likelihood: float

    def __iadd__(self, other: "ModelStats") -> "ModelStats":
        self.gaussians += other.gaussians
        self.transitions += other.transitions
        self.log_likelihood += other.log_likelihood
        return self

    @property
    def mean_log_likelihood(self) -> float:
        return self.log_likelihood / float(self.gaussians.counts.sum())


def frame_pdfs(transitions: Transitions, ids: Ints) -> Ints:
    pdfs = transitions.by_id.pdf.copy()
    pdfs[UNALIGNED] = fmllr.IGNORED
    return pdfs[ids]


def speech_pdfs(model: AcousticModel, shard: TrainingShard) -> Ints:
    """Transforms are estimated without silence and noise."""
    by_id = fmllr.speech_pdfs(model.gmm.transitions, model.phones.non_speech)
    return by_id[shard.transition_ids()]


def model_stats(model: AcousticModel, shard: TrainingShard) -> ModelStats:
    transitions, ids = model.gmm.transitions, shard.transition_ids()
    features, pdfs = shard.features(model.lda), frame_pdfs(transitions, ids)
    moments, log_likelihood = gaussians.accumulate(model.gmm.mixtures, features, pdfs)
    counts = np.bincount(ids, minlength=len(transitions.log_probs))
    return ModelStats(moments, counts, log_likelihood)


def _misfits(gmm: GmmHmm, features: Floats, ids: Ints, bounds: NDArray[np.int64]) -> Doubles:
    """For each utterance, how improbable its aligned pdfs are beside all others, or else NaN.

    That is their negative log posterior, averaged over a sample of frames. Unlike the likelihood,
    it hardly depends on the voice or on the noise.
    """
    mixtures = gmm.mixtures
    if len(mixtures.weights) > _MOST_RIVALS:
        mixtures = collapsed(mixtures)
    places = (np.arange(_SAMPLED_FRAMES) + 0.5) / _SAMPLED_FRAMES
    sampled = (bounds[:-1, None] + places * np.diff(bounds)[:, None]).astype(np.int64).ravel()
    frames, pdfs = features[sampled], gmm.transitions.by_id.pdf[ids[sampled]]
    as_one = np.array([0, len(mixtures.weights)])
    every_pdf = Mixtures(as_one, mixtures.weights, mixtures.means, mixtures.variances)
    of_any_pdf = score_frames(every_pdf, frames, 0 * pdfs)
    gaps = of_any_pdf - score_frames(mixtures, frames, pdfs)
    misfits = gaps.reshape(-1, _SAMPLED_FRAMES).mean(axis=1, dtype=np.float64)
    return np.where(ids[bounds[:-1]] == UNALIGNED, np.nan, misfits)


def _align_shard(model: AcousticModel, widen: bool, shard: TrainingShard) -> tuple[Ints, Doubles]:
    """Each frame's transition-id, and each utterance's misfit."""
    is_adapted = shard.transforms is not None
    gmm = model.gmm if is_adapted else model.speaker_independent or model.gmm
    lexicon = compile_lexicon(shard.entries, model.phones, model.silence)
    transcripts = [[lexicon.word_ids[word] for word in each.words] for each in shard.utterances]
    graphs = GraphCompiler(model.tree, gmm.transitions).compile(lexicon.transducer, transcripts)
    search = Search(gmm, SearchOptions(), lexicon.optional_silence)
    features = shard.features(model.lda)
    ids = np.full(len(features), UNALIGNED, np.int32)
    usable = {n: graph for n, graph in enumerate(graphs) if not isinstance(graph, InputError)}
    rows = list(map(shard.rows_of, usable))
    paths = search.best_paths(list(usable.values()), [features[own] for own in rows], widen=widen)
    for own, path in zip(rows, paths, strict=True):
        if isinstance(path, BestPath):
            ids[own] = path.ids
    return ids, _misfits(gmm, features, ids, shard.bounds)


def highest_usual_misfit(misfits: Doubles) -> float:
    """From the median and the deviations from it, which a minority of wrong ones cannot move."""
    median = np.median(misfits)
    deviation = _DEVIATIONS_IN_A_MAD * np.median(abs(misfits - median))
    return float(median + max(_DEVIATIONS_ALLOWED * deviation, _MARGIN))


def realign(data: TrainingSet, model: AcousticModel) -> None:
    """Align every utterance anew, and set aside those whose transcripts do not fit."""
    results = data.map(_align_shard, model, data.widens_beam, threads=False)
    aligned = [
        (shard.with_alignment(ids), misfits)
        for (ids, misfits), shard in zip(results, data.shards, strict=True)
    ]
    everyones = np.concatenate([misfits for _, misfits in aligned])
    if np.isnan(everyones).all():
        raise InputError(
            f"None of {len(everyones)} utterances can be aligned. Check that the transcripts "
            "belong to the recordings, and cut long recordings into sentences."
        )
    limit = highest_usual_misfit(everyones[~np.isnan(everyones)])
    data.shards, data.left_out = [shard for shard, _ in aligned], {}
    for shard, misfits in aligned:
        for number in np.flatnonzero(~(misfits <= limit)).tolist():
            shard.alignment[shard.rows_of(number)] = UNALIGNED
            cause = NO_PATH if np.isnan(misfits[number]) else POOR_FIT
            data.left_out[shard.utterances[number].key] = cause


def _improved_transforms(model: AcousticModel, shard: TrainingShard) -> Floats:
    """Estimate a further transform of the features as they are, and join it to the one before."""
    mixtures, speakers = model.gmm.mixtures, list(shard.speaker_bounds())
    if shard.transforms is None:
        first = (model.speaker_independent or model.gmm).mixtures
        identity = np.eye(mixtures.dim, mixtures.dim + 1, dtype=np.float32)
        transforms = np.tile(identity, (len(speakers), 1, 1))
    else:
        first, transforms = mixtures, shard.transforms.copy()
    features, pdfs = shard.features(model.lda), speech_pdfs(model, shard)
    for transform, bounds in zip(transforms, speakers, strict=True):
        stats = fmllr.FmllrStats(mixtures, first)
        stats.add(features[bounds[0] : bounds[-1]], pdfs[bounds[0] : bounds[-1]])
        if (further := stats.estimate()) is not None:
            transform[:] = further[:, :-1] @ transform
            transform[:, -1] += further[:, -1]
    return transforms


def estimate_fmllr(data: TrainingSet, model: AcousticModel) -> AcousticModel:
    """Give each speaker a better transform (Gales, 1998). The model stays as it is."""
    found = zip(data.map(_improved_transforms, model), data.shards, strict=True)
    data.shards = [replace(shard, transforms=each) for each, shard in found]
    return model


def align_new_shards(data: TrainingSet, model: AcousticModel) -> None:
    """A SAT model takes two passes, since the speakers have no transforms yet."""
    realign(data, model)
    if model.wants_adaptation:
        estimate_fmllr(data, model)
        realign(data, model)


def iterate(
    data: TrainingSet,
    model: AcousticModel,
    iterations: Iterations,
    size: ModelSize,
    transform: Callable[[TrainingSet, AcousticModel], AcousticModel] | None = None,
) -> AcousticModel:
    """The shards must be aligned with `model`. Its mixtures grow evenly to `size`."""
    at_first = len(model.gmm.mixtures.weights)
    for iteration in range(1, iterations.last + 1):
        if iteration in iterations.realign_at:
            realign(data, model)
        if transform and iteration in iterations.transform_at:
            model = transform(data, model)
        stats = data.sum(model_stats, model)
        transitions, old = model.gmm
        mixtures = gaussians.reestimate(old, stats.gaussians)
        if iteration <= iterations.grow_until:
            wanted = at_first + (size.gaussians - at_first) * iteration // iterations.grow_until
            frames = gaussians.frames_of_pdfs(old, stats.gaussians)
            mixtures = gaussians.mix_up(mixtures, frames, wanted)
        gmm = GmmHmm(reestimate_transitions(transitions, stats.transitions), mixtures)
        model = replace(model, gmm=gmm)
        data.on_iteration(iteration, stats.mean_log_likelihood)
    return model
