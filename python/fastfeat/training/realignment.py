"""Aligns the shards with the model so far, and sets aside transcripts that do not fit."""

import dataclasses

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.align.engine.graphs import GraphCompiler
from fastfeat.align.engine.search import BestPath, Search, SearchOptions
from fastfeat.gmm.mixtures import Doubles, Mixtures
from fastfeat.gmm.model import Model
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.compiled import compile_lexicon
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.stored_shards import UNALIGNED, TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.gaussians import collapsed, score_frames
from fastfeat.training.workbench import Workbench

NO_PATH = "No path through the words fits the audio. The transcript may be wrong."
POOR_FIT = "The words fit the audio far worse than in other utterances. They may be wrong."

_SAMPLED_FRAMES = 64
_MOST_RIVALS = 1000  # Gaussians. Scoring all of a larger model's would cost more than the search.
_DEVIATIONS_ALLOWED = 4.0
_DEVIATIONS_IN_A_MAD = 1.48
_MARGIN = 5.0  # Right transcripts of unusual speech reach this far above the median.


def _misfits(model: Model, features: Floats, ids: Ints, shard: TrainingShard) -> Doubles:
    """For each utterance, how improbable its aligned pdfs are beside all others, or else NaN.

    That is their negative log posterior, averaged over a sample of frames. Unlike the likelihood,
    it hardly depends on the voice or on the noise.
    """
    mixtures, starts = model.mixtures, shard.bounds[:-1, None]
    if len(mixtures.weights) > _MOST_RIVALS:
        mixtures = collapsed(mixtures)
    places = (np.arange(_SAMPLED_FRAMES) + 0.5) / _SAMPLED_FRAMES
    sampled = (starts + places * np.diff(shard.bounds)[:, None]).astype(np.int64).ravel()
    frames, pdfs = features[sampled], model.transitions.by_id.pdf[ids[sampled]]
    as_one = np.array([0, len(mixtures.weights)])
    every_pdf = Mixtures(as_one, mixtures.weights, mixtures.means, mixtures.variances)
    gaps = score_frames(every_pdf, frames, 0 * pdfs) - score_frames(mixtures, frames, pdfs)
    misfits = gaps.reshape(-1, _SAMPLED_FRAMES).mean(axis=1, dtype=np.float64)
    return np.where(ids[shard.bounds[:-1]] == UNALIGNED, np.nan, misfits)


def _align_shard(
    trained: Trainee, options: SearchOptions, widen: bool, shard: TrainingShard
) -> Doubles:
    is_adapted = shard.transforms() is not None
    model = trained.model if is_adapted else trained.unadapted_model or trained.model
    lexicon = compile_lexicon(shard.entries, trained.phones, trained.silence)
    transcripts = [[lexicon.word_ids[word] for word in each.words] for each in shard.utterances]
    graphs = GraphCompiler(trained.tree, model.transitions).compile(lexicon.transducer, transcripts)
    search = Search(model, options, lexicon.optional_silence, widen=widen)
    features = shard.features(trained.lda)
    ids = np.full(len(features), UNALIGNED, np.int32)
    for number, graph in enumerate(graphs):
        if not isinstance(graph, InputError):
            (path,) = search.best_paths([graph], [features[shard.rows_of(number)]])
            if isinstance(path, BestPath):
                ids[shard.rows_of(number)] = path.ids
    shard.save_alignment(ids)
    return _misfits(model, features, ids, shard)


def highest_usual_misfit(misfits: Doubles) -> float:
    """From the median and the deviations from it, which a minority of wrong ones cannot move."""
    median = np.median(misfits)
    deviation = _DEVIATIONS_IN_A_MAD * np.median(abs(misfits - median))
    return float(median + max(_DEVIATIONS_ALLOWED * deviation, _MARGIN))


def realign(bench: Workbench, trained: Trainee, boost_silence: float = 1.0) -> None:
    """Every utterance gets a new chance, whatever became of it before."""
    options = SearchOptions(boost_silence=boost_silence)
    by_shard = list(bench.each(_align_shard, trained, options, bench.widens_beam, threads=False))
    misfits = np.concatenate(by_shard)
    if np.isnan(misfits).all():
        raise InputError(
            f"None of {len(misfits)} utterances can be aligned. Check that the transcripts belong "
            "to the recordings, and cut long recordings into sentences."
        )
    limit = highest_usual_misfit(misfits[~np.isnan(misfits)])
    bench.left_out = {}
    for at, (shard, own) in enumerate(zip(bench.shards, by_shard, strict=True)):
        bench.shards[at] = dataclasses.replace(shard, rejected=np.flatnonzero(own > limit).tolist())
        for utterance, misfit in zip(shard.utterances, own, strict=True):
            if not misfit <= limit:
                bench.left_out[utterance.key] = NO_PATH if np.isnan(misfit) else POOR_FIT
