"""A model's whole front end as one affine map of neighbouring frames, fMLLR included.

Training applies it anew in each iteration, which is faster than reading its result from disk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat.gmm.mixtures import Doubles
from fastfeat.postprocess.context import add_deltas
from fastfeat.postprocess.matrices import Floats

_DELTA_REACH = 4  # Frames on each side, for second differences.


class Projection(NamedTuple):
    weights: Doubles  # A row for each output, over an odd number of spliced frames.
    offsets: Doubles

    def then(self, affine: Floats) -> "Projection":
        """Followed by a transform whose last column is an offset."""
        return Projection(
            affine[:, :-1] @ self.weights, affine[:, :-1] @ self.offsets + affine[:, -1]
        )

    def fill(self, out: Floats, frames: Floats, bounds: NDArray[np.int64]) -> None:
        """Write the rows of the utterances that lie between `bounds`."""
        _core.project_frames(frames, bounds, self.weights, self.offsets, out)


def projection_for(lda: Floats | None, dim: int) -> Projection:
    """Of frames with `dim` values: deltas, or splicing and `lda`, which may have an offset."""
    if lda is None:
        width = 2 * _DELTA_REACH + 1
        responses = add_deltas(np.eye(width))[_DELTA_REACH].reshape(-1, width)
        return Projection(np.kron(responses, np.eye(dim)), np.zeros(len(responses) * dim))
    matrix = lda.astype(np.float64)
    if matrix.shape[1] % dim:
        return Projection(matrix[:, :-1], matrix[:, -1])
    return Projection(matrix, np.zeros(len(matrix)))
