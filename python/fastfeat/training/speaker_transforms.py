"""Gives each speaker of the shards an fMLLR transform (Gales, 1998)."""

import numpy as np

from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.training.expectation import speech_pdfs
from fastfeat.training.realignment import realign
from fastfeat.training.stored_shards import TrainingShard
from fastfeat.training.trainee import Trainee
from fastfeat.training.workbench import Workbench


def improve_transforms(trained: Trainee, shard: TrainingShard) -> None:
    """Estimate a further transform of the features as they are, and join it to the one before."""
    mixtures, transforms = trained.model.mixtures, shard.transforms()
    first = mixtures
    speakers = list(shard.speaker_bounds())
    if transforms is None:
        first = (trained.unadapted_model or trained.model).mixtures
        identity = np.eye(mixtures.dim, mixtures.dim + 1, dtype=np.float32)
        transforms = np.tile(identity, (len(speakers), 1, 1))
    features, pdfs = shard.features(trained.lda), speech_pdfs(trained, shard.alignment())
    improved = transforms.copy()
    for transform, bounds in zip(improved, speakers, strict=True):
        stats = FmllrStats(mixtures, first)
        stats.add(features[bounds[0] : bounds[-1]], pdfs[bounds[0] : bounds[-1]])
        if (further := stats.estimate()) is not None:
            transform[:] = further[:, :-1] @ transform
            transform[:, -1] += further[:, -1]
    shard.save_transforms(improved)


def align_afresh(bench: Workbench, trained: Trainee) -> None:
    """For shards that are new to the model. A SAT model takes two passes."""
    realign(bench, trained)
    if trained.speaker_adapted:
        bench.run(improve_transforms, trained)
        realign(bench, trained)
