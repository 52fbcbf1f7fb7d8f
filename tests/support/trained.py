"""Small models and frames drawn from them, for the tests of training's updates."""

import numpy as np

from fastfeat.gmm.mixtures import Mixtures


def random_mixtures(sizes, dim, seed=0):
    rng = np.random.default_rng(seed)
    weights = np.concatenate([rng.dirichlet(np.full(size, 5)) for size in sizes])
    shape = len(weights), dim
    firsts = np.cumsum([0, *sizes])
    return Mixtures(firsts, weights, rng.normal(0, 1, shape), rng.uniform(0.5, 2, shape))


def draw_frames(mixtures, count, seed=0):
    """Frames, and the pdf that each came from."""
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(mixtures.weights), count, p=mixtures.weights / mixtures.num_pdfs)
    frames = rng.normal(mixtures.means[chosen], np.sqrt(mixtures.variances[chosen]))
    pdfs = np.searchsorted(mixtures.first_gaussians, chosen, "right") - 1
    return frames.astype(np.float32), pdfs.astype(np.int32)


def joint_densities(mixtures, frames, pdfs):
    """The textbook formula, for each frame and Gaussian. Other pdfs' Gaussians get 0."""
    distances = (frames[:, None] - mixtures.means) ** 2 / mixtures.variances
    densities = np.exp(-(distances + np.log(2 * np.pi * mixtures.variances)).sum(axis=2) / 2)
    owners = np.repeat(np.arange(mixtures.num_pdfs), np.diff(mixtures.first_gaussians))
    return densities * mixtures.weights * (owners == pdfs[:, None])
