"""Mixtures of Gaussians: expectation and maximisation, mixing up, and MAP adaptation."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles, Mixtures, pdf_of_gaussians
from fastfeat.io.objects.scalars import Ints
from fastfeat.training.estimation.moments import Moments

LEAST_FRAMES = 10.0  # A Gaussian with no more is not estimated.
PRIOR_FRAMES = 3.0  # The weight of the whole data's Gaussian in that of a new pdf.

POWER = 0.25  # A pdf's share of the Gaussians goes with this power of its frames.
FRAMES_A_GAUSSIAN = 20.0
SPLIT_DEVIATIONS = 0.2  # How far the halves move from their mean, in each dimension.


class Accumulated(NamedTuple):
    moments: Moments  # A group for each Gaussian.
    log_likelihood: float


def accumulate(
    mixtures: Mixtures, frames: Floats, pdfs: Ints, summed: Floats | None = None
) -> Accumulated:
    """Share each frame among its pdf's Gaussians. `summed` may be added up in its place."""
    tables = mixtures.first_gaussians, mixtures.constants, mixtures.coefficients
    added = frames if summed is None else summed
    table, scores = _core.accumulate_gaussians(*tables, pdfs, frames, added)
    return Accumulated(Moments(table), float(scores.sum(dtype=np.float64)))


def frames_of_pdfs(mixtures: Mixtures, moments: Moments) -> Doubles:
    return np.add.reduceat(moments.counts, mixtures.first_gaussians[:-1])


def single_gaussians(moments: Moments) -> Mixtures:
    """One for each group. A group with few frames, or none, leans on the Gaussian of them all."""
    total = moments.total()
    smoothed = moments + Moments(total.table * PRIOR_FRAMES / total.counts)
    variances = np.maximum(smoothed.variances, moments.variance_floor())
    return Mixtures(np.arange(len(moments) + 1), np.ones(len(moments)), smoothed.means, variances)


def reestimate(mixtures: Mixtures, moments: Moments, *, drop_rare: bool = True) -> Mixtures:
    """The most likely weights, means and floored variances.

    A Gaussian with too few frames keeps its mean and variance, or with `drop_rare` is removed.
    Each pdf keeps its heaviest.
    """
    pdfs, firsts = pdf_of_gaussians(mixtures), mixtures.first_gaussians[:-1]
    has_enough = moments.counts > LEAST_FRAMES
    means = np.where(has_enough[:, None], moments.means, mixtures.means)
    floored = np.maximum(moments.variances, moments.variance_floor())
    variances = np.where(has_enough[:, None], floored, mixtures.variances)
    # The old weights decide only among Gaussians without frames, and keep each weight above zero.
    weights = moments.counts + 1e-3 * mixtures.weights + 1e-10
    is_heaviest = weights == np.maximum.reduceat(weights, firsts)[pdfs]
    kept = has_enough | is_heaviest | (not drop_rare)
    pdfs, weights = pdfs[kept], weights[kept]
    return Mixtures(
        first_gaussians=np.searchsorted(pdfs, np.arange(mixtures.num_pdfs + 1)),
        weights=weights / np.bincount(pdfs, weights)[pdfs],
        means=means[kept],
        variances=variances[kept],
    )


def adapt_means(mixtures: Mixtures, moments: Moments, prior_frames: float) -> Mixtures:
    """Each old mean counts as `prior_frames` frames (Gauvain and Lee, 1994)."""
    sums = moments.sums + prior_frames * mixtures.means
    return dataclasses.replace(mixtures, means=sums / (moments.counts + prior_frames)[:, None])


def share_out(frames: Doubles, gaussians: int) -> NDArray[np.int64]:
    """How many each pdf gets: at least one, and no more than its frames can support."""
    most = np.maximum(np.ceil(frames / FRAMES_A_GAUSSIAN) - 1, 1)
    claims = frames**POWER

    def sizes(scale: float) -> NDArray[np.int64]:
        return np.clip(np.ceil(claims * scale), 1, most).astype(np.int64)

    low, high = 0.0, float(gaussians)
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if sizes(middle).sum() <= gaussians else (low, middle)
    return sizes(low)


def mix_up(mixtures: Mixtures, frames: Doubles, gaussians: int) -> Mixtures:
    """Split until each pdf has its share of `gaussians`. `frames` has a count for each pdf."""
    wanted = share_out(frames, gaussians)
    while (lacking := wanted - np.diff(mixtures.first_gaussians)).max() > 0:
        mixtures = _split_heaviest(mixtures, lacking)
    return mixtures


def _split_heaviest(mixtures: Mixtures, splits: NDArray[np.int64]) -> Mixtures:
    """Split up to `splits[p]` Gaussians of pdf p, each once."""
    pdfs = pdf_of_gaussians(mixtures)
    ranks = np.empty(len(pdfs), np.int64)
    heaviest_first = np.lexsort((-mixtures.weights, pdfs))
    ranks[heaviest_first] = np.arange(len(pdfs)) - mixtures.first_gaussians[pdfs]
    copies = 1 + (ranks < splits[pdfs])
    sources = np.repeat(np.arange(len(pdfs)), copies)
    means, variances = mixtures.means[sources], mixtures.variances[sources]

    second_halves = np.flatnonzero(sources[1:] == sources[:-1]) + 1
    # RandomState, because numpy promises that its numbers never change.
    signs = np.random.RandomState(len(pdfs)).choice([-1, 1], (len(second_halves), mixtures.dim))
    steps = SPLIT_DEVIATIONS * signs * np.sqrt(variances[second_halves])
    means[second_halves - 1] -= steps
    means[second_halves] += steps
    firsts = np.searchsorted(sources, mixtures.first_gaussians)
    return Mixtures(firsts, (mixtures.weights / copies)[sources], means, variances)
