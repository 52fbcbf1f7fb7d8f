"""LDA, and MLLT: the rotation under which diagonal covariances lose the least (Gales, 1999)."""

from dataclasses import dataclass

import numpy as np

from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles, Mixtures
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.estimation.moments import FRAMES_AT_ONCE, Moments, group_moments

SWEEPS = 20  # Of MLLT.


@dataclass(frozen=True, eq=False)
class LdaStats:
    classes: Moments
    scatter: Doubles  # The sum of each frame's outer product with itself.

    def __add__(self, other: "LdaStats") -> "LdaStats":
        return LdaStats(self.classes + other.classes, self.scatter + other.scatter)


def lda_stats(frames: Floats, classes: Ints, num_classes: int) -> LdaStats:
    scatter = np.zeros((frames.shape[1], frames.shape[1]))
    for first in range(0, len(frames), FRAMES_AT_ONCE):
        piece = frames[first : first + FRAMES_AT_ONCE].astype(np.float64)
        scatter += piece.T @ piece
    return LdaStats(group_moments(frames, classes, num_classes), scatter)


def with_ridge(covariance: Doubles) -> Doubles:
    """Invertible even if the frames never vary in some direction."""
    size = covariance.shape[-1]
    ridge = 1e-8 * np.trace(covariance, axis1=-2, axis2=-1) / size + 1e-8
    return covariance + np.multiply.outer(ridge, np.eye(size))


def estimate_lda(stats: LdaStats, dim: int) -> Doubles:
    """The `dim` best directions as rows, scaled so that the variance within classes is one."""
    total = stats.classes.total()
    second_moment = stats.classes.sums.T @ stats.classes.means / total.counts
    between = second_moment - np.outer(total.means, total.means)
    within = stats.scatter / total.counts - second_moment
    whitening = np.linalg.inv(np.linalg.cholesky(with_ridge(within)))
    _, directions = np.linalg.eigh(whitening @ between @ whitening.T)
    return directions[:, ::-1][:, :dim].T @ whitening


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
