"""Triphones on spliced frames, projected by LDA and rotated by MLLT."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.gmm.mixtures import Doubles
from fastfeat.training.expectation import speech_pdfs
from fastfeat.training.iterations import Course, ModelSize, iterate
from fastfeat.training.realignment import realign
from fastfeat.training.retying import retie
from fastfeat.training.stored_shards import TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.discriminants import LdaStats, estimate_lda, lda_stats
from fastfeat.training.updates.gaussians import LEFT_OUT, accumulate
from fastfeat.training.updates.moments import Moments
from fastfeat.training.updates.semi_tied import estimate_mllt, scatters_around_means
from fastfeat.training.workbench import Workbench

COURSE = Course(iterations=35, grow_until=25, realign_at={10, 20, 30}, transform_at={2, 4, 6, 12})
CONTEXT = 3  # Frames on each side. MFA's format allows no other number.
DIM = 40


@dataclass(frozen=True, eq=False)
class _MlltStats:
    moments: Moments
    products: Doubles

    def __add__(self, other: "_MlltStats") -> "_MlltStats":
        return _MlltStats(self.moments + other.moments, self.products + other.products)


def _lda_stats(trained: Trainee, shard: TrainingShard) -> LdaStats:
    pdfs = speech_pdfs(trained, shard.alignment())
    frames = shard.spliced_features(CONTEXT)[pdfs != LEFT_OUT]
    return lda_stats(frames, pdfs[pdfs != LEFT_OUT], trained.model.mixtures.num_pdfs)


def _mllt_stats(trained: Trainee, shard: TrainingShard) -> _MlltStats:
    mixtures = trained.model.mixtures
    features, pdfs = shard.features(trained.lda), speech_pdfs(trained, shard.alignment())
    fmllr = FmllrStats(mixtures)
    fmllr.add(features, pdfs)
    return _MlltStats(
        accumulate(mixtures, features, pdfs).moments, fmllr.sums().quadratic[:, :-1, :-1]
    )


def _rotate(bench: Workbench, trained: Trainee) -> Trainee:
    """The rotation goes into the LDA matrix, and the means turn with the features."""
    stats, mixtures = bench.total(_mllt_stats, trained), trained.model.mixtures
    scatters = scatters_around_means(mixtures, stats.moments, stats.products)
    rotation = estimate_mllt(scatters, float(stats.moments.counts.sum()))
    turned = dataclasses.replace(mixtures, means=mixtures.means @ rotation.T)
    assert trained.lda is not None
    lda = (rotation @ trained.lda).astype(np.float32)
    return trained._replace(model=trained.model._replace(mixtures=turned), lda=lda)


def train(bench: Workbench, previous: Trainee, size: ModelSize) -> Trainee:
    realign(bench, previous)
    stats = bench.total(_lda_stats, previous)
    if not stats.classes.counts.any():
        raise InputError("The transcripts that can be aligned hold only noise and silence.")
    lda = estimate_lda(stats, DIM).astype(np.float32)
    trained = retie(bench, previous._replace(lda=lda), size.leaves)
    return iterate(bench, trained, COURSE, size.gaussians, _rotate)
