"""The count, sums and sums of squares of groups of frames: all that a diagonal Gaussian needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.matrices import Floats
from fastfeat.gmm.mixtures import Doubles

# No variance falls below this share of the data's own, nor below the least.
VARIANCE_FLOOR = 0.01
LEAST_VARIANCE = 1e-3

_NO_FRAMES = 1e-10
FRAMES_AT_ONCE = 20_000  # That are held in double precision.


@dataclass(frozen=True, eq=False)
class Moments:
    """The last axis holds a group's count, then its sums, then its sums of squares."""

    table: Doubles

    @classmethod
    def of_frames(cls, frames: Floats) -> "Moments":
        """Each frame as a group of its own."""
        values = frames.astype(np.float64)
        return cls(np.hstack([np.ones((len(values), 1)), values, values**2]))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, groups: Any) -> "Moments":
        return Moments(self.table[groups])

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.table + other.table)

    def __iadd__(self, other: "Moments") -> "Moments":
        np.add(self.table, other.table, out=self.table)
        return self

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.table - other.table)

    @property
    def dim(self) -> int:
        return self.table.shape[-1] // 2

    @property
    def counts(self) -> Doubles:
        return self.table[..., 0]

    @property
    def sums(self) -> Doubles:
        return self.table[..., 1 : 1 + self.dim]

    @property
    def squares(self) -> Doubles:
        return self.table[..., 1 + self.dim :]

    @property
    def means(self) -> Doubles:
        return self.sums / np.maximum(self.table[..., :1], _NO_FRAMES)

    @property
    def variances(self) -> Doubles:
        return self.squares / np.maximum(self.table[..., :1], _NO_FRAMES) - self.means**2

    def total(self) -> "Moments":
        return Moments(self.table.sum(axis=0))

    def pooled(self, labels: NDArray[Any], size: int) -> "Moments":
        """Row i of the result sums the groups whose label is i."""
        order = np.argsort(labels, kind="stable")
        present, firsts = np.unique(labels[order], return_index=True)
        table = np.zeros((size, self.table.shape[1]))
        if len(present):
            table[present] = np.add.reduceat(self.table[order], firsts)
        return Moments(table)

    def variance_floor(self) -> Doubles:
        return np.maximum(VARIANCE_FLOOR * self.total().variances, LEAST_VARIANCE)

    def log_likelihoods(self, floor: Doubles) -> Doubles:
        """Of each group under its own Gaussian, less a constant for each frame."""
        variances = self.variances
        floored = np.maximum(variances, floor)
        return -self.counts / 2 * (np.log(floored) + variances / floored).sum(axis=-1)


def group_moments(frames: Floats, labels: NDArray[Any], size: int) -> Moments:
    """Group i has the frames whose label is i."""
    total = Moments(np.zeros((size, 1 + 2 * frames.shape[1])))
    for first in range(0, len(frames), FRAMES_AT_ONCE):
        piece = slice(first, first + FRAMES_AT_ONCE)
        total += Moments.of_frames(frames[piece]).pooled(labels[piece], size)
    return total
