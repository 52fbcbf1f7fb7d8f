"""Grows mixtures by splitting their heaviest Gaussians."""

import numpy as np
from numpy.typing import NDArray

from fastfeat.gmm.mixtures import Doubles, Mixtures
from fastfeat.training.updates.gaussians import pdf_of_gaussians

POWER = 0.25  # A pdf's share of the Gaussians goes with this power of its frames.
FRAMES_A_GAUSSIAN = 20.0
SPLIT_DEVIATIONS = 0.2  # How far the halves move from their mean, in each dimension.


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
