"""Deltas, splicing and linear transforms: what brings neighbouring frames into each frame."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from fastfeat import _core
from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats, as_matrix
from fastfeat._base.pickling import public

MAX_CONTEXT = 999
MAX_ORDER = 20
SPLICE_CONTEXT = 4  # Frames on each side, by Kaldi's default.


@functools.lru_cache(maxsize=8)
def _delta_kernels(order: int, window: int) -> Floats:
    """One row for each order. Kaldi convolves the kernels, not the clamped deltas."""
    slope = np.arange(-window, window + 1.0)
    kernels = [np.ones(1)]
    for _ in range(order):
        kernels.append(np.convolve(kernels[-1], slope / (slope**2).sum()))
    return np.array([np.pad(k, (order - i) * window) for i, k in enumerate(kernels)], np.float32)


@public
def add_deltas(features: ArrayLike, *, order: int = 2, window: int = 2) -> Floats:
    """Append time derivatives up to `order`, each over `window` frames on either side."""
    frames = as_matrix(features)
    order = whole_number("order", order, 0, MAX_ORDER)
    window = whole_number("window", window, 1, MAX_CONTEXT)
    if not frames.size:
        return np.zeros((len(frames), (order + 1) * frames.shape[1]), np.float32)
    # In numpy, this loop would be a tenth of the time of alignment.
    return _core.deltas(frames, _delta_kernels(order, window))


def _join_neighbours(frames: Floats, left: int, right: int, step: int) -> Floats:
    """The first and the last frame stand in for those beyond the ends."""
    neighbours = np.arange(0, len(frames), step)[:, None] + np.arange(-left, right + 1)
    joined = frames.take(neighbours, axis=0, mode="clip")
    return joined.reshape(len(neighbours), (left + 1 + right) * frames.shape[1])


@public
def splice(
    features: ArrayLike, *, left: int = SPLICE_CONTEXT, right: int = SPLICE_CONTEXT
) -> Floats:
    """Join each frame with `left` frames before it and `right` after it."""
    left = whole_number("left", left, 0, MAX_CONTEXT)
    right = whole_number("right", right, 0, MAX_CONTEXT)
    return _join_neighbours(as_matrix(features), left, right, 1)


@public
def stack_frames(features: ArrayLike, *, count: int = 7, step: int = 6) -> Floats:
    """Lower the frame rate: join `count` frames around every `step`-th one.

    This is FunASR's LFR, whose `lfr_m` and `lfr_n` are `count` and `step`.
    """
    count = whole_number("count", count, 1, MAX_CONTEXT)
    step = whole_number("step", step, 1, MAX_CONTEXT)
    return _join_neighbours(as_matrix(features), (count - 1) // 2, count // 2, step)


@public
def transform(features: ArrayLike, matrix: ArrayLike) -> Floats:
    """Multiply each frame by `matrix`. If that has one column more, the last is an offset."""
    frames, weights = as_matrix(features), as_matrix(matrix, "A transform")
    dim = frames.shape[1]
    if not len(frames):
        return np.zeros((0, len(weights)), np.float32)
    if weights.shape[1] not in (dim, dim + 1):
        raise InputError(
            f"Features of dimension {dim} need a transform with {dim} or {dim + 1} columns, "
            f"but this one has {weights.shape[1]}."
        )
    out = frames @ weights[:, :dim].T
    if weights.shape[1] > dim:
        out += weights[:, dim]
    return out
