"""Gathers the statistics of the shards' alignments."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.transitions import Transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.stored_shards import UNALIGNED, TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.updates.gaussians import LEFT_OUT, accumulate
from fastfeat.training.updates.moments import Moments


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
    pdfs[UNALIGNED] = LEFT_OUT
    return pdfs[ids]


def speech_pdfs(trained: Trainee, ids: Ints) -> Ints:
    """Transforms are estimated without silence and noise."""
    transitions = trained.model.transitions
    is_speech = ~np.isin(transitions.by_id.phone, trained.phones.non_speech)
    return frame_pdfs(transitions, ids * is_speech[ids])


def model_stats(trained: Trainee, shard: TrainingShard) -> ModelStats:
    transitions, ids = trained.model.transitions, shard.alignment()
    features, pdfs = shard.features(trained.lda), frame_pdfs(transitions, ids)
    moments, log_likelihood = accumulate(trained.model.mixtures, features, pdfs)
    counts = np.bincount(ids, minlength=len(transitions.log_probs))
    return ModelStats(moments, counts, log_likelihood)


def unadapted_moments(trained: Trainee, shard: TrainingShard) -> Moments:
    """Of the unadapted frames, shared out as the adapted ones are."""
    pdfs = frame_pdfs(trained.model.transitions, shard.alignment())
    adapted, unadapted = shard.features(trained.lda), shard.features(trained.lda, adapted=False)
    return accumulate(trained.model.mixtures, adapted, pdfs, summed=unadapted).moments
