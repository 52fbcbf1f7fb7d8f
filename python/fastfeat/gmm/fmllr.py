"""Estimates a speaker's fMLLR transform from a first alignment (Gales, 1998)."""

from typing import Any, NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat.gmm.mixtures import Doubles, Mixtures
from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.matrices import Floats

# Kaldi's settings.
MIN_FRAMES = 500
SWEEPS = 40
UPDATE_TYPES = ("full", "diag", "offset", "none")

IGNORED = -1


class FmllrObjective(NamedTuple):
    """With x a frame and a 1 appended, row i sums mean / variance * x, and x x' / variance."""

    frames: int
    linear: Doubles
    quadratic: Doubles

    def __call__(self, transform: Doubles) -> float:
        volume = self.frames * np.linalg.slogdet(transform[:, :-1])[1]
        spread = np.einsum("di,dij,dj", transform, self.quadratic, transform)
        return volume + (transform * self.linear).sum() - spread / 2


class FmllrStats:
    """The transform is for `mixtures`; the Gaussians' shares of a frame come from `first`."""

    def __init__(self, mixtures: Mixtures, first: Mixtures | None = None) -> None:
        self._mixtures, self._first, dim = mixtures, first or mixtures, mixtures.dim
        self._frames = 0
        self._linear = np.zeros((dim, dim + 1))
        self._triangles = np.zeros((dim, (dim + 1) * (dim + 2) // 2))

    def add(self, features: Floats, pdfs: Ints) -> None:
        """Any number of utterances, joined. Frames whose pdf is IGNORED do not count."""
        sums = _core.fmllr_sums(self._first.native, self._mixtures.native, features, pdfs)
        self._frames += sums.frames
        self._linear += sums.linear.reshape(self._linear.shape)
        self._triangles += sums.quadratic.reshape(self._triangles.shape)

    def sums(self) -> FmllrObjective:
        dim = self._mixtures.dim
        rows, columns = np.tril_indices(dim + 1)
        quadratic = np.empty((dim, dim + 1, dim + 1))
        quadratic[:, rows, columns] = quadratic[:, columns, rows] = self._triangles
        return FmllrObjective(self._frames, self._linear.copy(), quadratic)

    def estimate(self, update_type: str = "full") -> Floats | None:
        """An affine transform, or None if there is too little speech to improve on the identity."""
        if self._frames <= MIN_FRAMES or update_type == "none":
            return None
        objective, dim = self.sums(), self._mixtures.dim
        try:
            with np.errstate(all="ignore"):
                found = _full(objective) if update_type == "full" else _diag(objective, update_type)
                is_better = objective(found) > objective(np.eye(dim, dim + 1))
        except np.linalg.LinAlgError:
            return None
        return found.astype(np.float32) if is_better else None


def _full(objective: FmllrObjective) -> Doubles:
    inverses: Any = np.linalg.inv(objective.quadratic)
    centres = np.einsum("dij,dj->di", inverses, objective.linear)
    return _core.fmllr_transform(inverses, centres, objective.frames, SWEEPS).reshape(centres.shape)


def _diag(objective: FmllrObjective, update_type: str) -> Doubles:
    """Each dimension has its own offset and, unless the type is "offset", its own scale."""
    own = np.arange(len(objective.linear))
    weights, sums = objective.quadratic[:, -1, -1], objective.quadratic[own, own, -1]
    targets = objective.linear[:, -1]
    scales = np.ones(len(own))
    if update_type != "offset":
        # With the best offset put in, the best scale solves a s^2 - b s = frames.
        a = objective.quadratic[own, own, own] - sums**2 / weights
        b = objective.linear[own, own] - sums * targets / weights
        scales = (b + np.sqrt(b**2 + 4 * a * objective.frames)) / (2 * a)
    return np.column_stack([np.diag(scales), (targets - scales * sums) / weights])
