"""MLLT: the rotation under which diagonal covariances lose the least (Gales, 1999)."""

import numpy as np

from fastfeat.gmm.mixtures import Doubles, Mixtures
from fastfeat.training.updates.discriminants import with_ridge
from fastfeat.training.updates.moments import Moments

SWEEPS = 20


def scatters_around_means(mixtures: Mixtures, moments: Moments, products: Doubles) -> Doubles:
    """The paper's G: for each dimension, the frames' scatter weighted by that one's precisions.

    `products` is the same around zero, as fMLLR gathers it; `moments` are of the same frames.
    """
    halfway = moments.sums - moments.counts[:, None] * mixtures.means / 2
    scatters = products.copy()
    for scatter, variances in zip(scatters, mixtures.variances.T, strict=True):
        cross = (halfway / variances[:, None]).T @ mixtures.means
        scatter -= cross + cross.T
    return scatters


def estimate_mllt(scatters: Doubles, frames: float, sweeps: int = SWEEPS) -> Doubles:
    """Each row in turn gets its best value, given the others."""
    inverses = np.linalg.inv(with_ridge(scatters))
    transform, units = np.eye(len(scatters)), np.eye(len(scatters))
    for _ in range(sweeps):
        for row, inverse in enumerate(inverses):
            cofactors = np.linalg.solve(transform, units[row])
            direction = inverse @ cofactors
            transform[row] = direction * np.sqrt(frames / abs(direction @ cofactors))
    return transform
