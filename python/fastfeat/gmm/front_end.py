"""From raw features to what a model takes: CMVN, and then deltas or splicing and LDA."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser
from fastfeat.postprocess import cmvn, context

_FRAMES_AT_ONCE = 4096


class Normalisation(NamedTuple):
    """The keywords of `apply_cmvn`."""

    norm_vars: bool = False
    reverse: bool = False
    skip_dims: tuple[int, ...] = ()


class Deltas(NamedTuple):
    order: int = 2
    window: int = 2
    truncate: int = 0  # If not 0, only this many dimensions are used.

    def check(self, dim: int, model_dim: int) -> None:
        if (made := min(self.truncate or dim, dim) * (self.order + 1)) != model_dim:
            raise InputError(
                f"The features have dimension {dim}, or {made} with deltas, but the model "
                f"takes {model_dim}. Use the features that it was trained on."
            )

    def __call__(self, features: Floats) -> Floats:
        used = features[:, : self.truncate or None]
        return context.add_deltas(used, order=self.order, window=self.window)


class SplicedLda(NamedTuple):
    matrix: Floats
    left: int = context.SPLICE_CONTEXT
    right: int = context.SPLICE_CONTEXT

    def check(self, dim: int, model_dim: int) -> None:
        rows, columns = self.matrix.shape
        if rows != model_dim:
            raise InputError(
                "The LDA matrix and the model do not belong together: one gives "
                f"dimension {rows}, and the other takes {model_dim}."
            )
        made = dim * (self.left + 1 + self.right)
        if columns not in (made, made + 1):
            raise InputError(
                f"The features have dimension {dim}, or {made} when spliced, but the model's LDA "
                f"matrix takes {columns}. Check the features, and the model's splice options."
            )

    def __call__(self, features: Floats) -> Floats:
        """In stretches, since the spliced frames of a long recording would fill the memory."""
        result = np.empty((len(features), len(self.matrix)), np.float32)
        for start in range(0, len(features), _FRAMES_AT_ONCE):
            first, end = max(start - self.left, 0), start + _FRAMES_AT_ONCE
            around = features[first : end + self.right]
            spliced = context.splice(around, left=self.left, right=self.right)
            result[start:end] = context.transform(spliced[start - first : end - first], self.matrix)
        return result


@dataclass(frozen=True)
class FrontEnd:
    normalisation: Normalisation | None
    """None if the features come normalised, or the model wants them as they are."""
    context: Deltas | SplicedLda

    def normalise(self, features: Floats, stats: ArrayLike | None) -> Floats:
        """`stats` are the speaker's CMVN statistics; the default is the features' own."""
        if not self.normalisation:
            return features
        return cmvn.apply_cmvn(features, stats, **self.normalisation._asdict())

    def __call__(self, features: Floats, stats: ArrayLike | None) -> Floats:
        return self.context(self.normalise(features, stats))


def read_transform(parser: Parser) -> Floats:
    """An LDA, MLLT or fMLLR matrix, with perhaps a last column of offsets."""
    matrix = parser.array(2)
    if not matrix.size or not (abs(matrix) < 1e30).all():
        raise InputError("The transform is empty, or holds values that are not usable numbers.")
    return matrix.astype(np.float32)


def write_transform(out: Composer, matrix: Floats) -> None:
    out.array(matrix)
