"""LDA, MLLT and fMLLR transforms. Each is a matrix, with perhaps a last column of offsets."""

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser
from fastfeat.postprocess.matrices import Floats


def read_transform(parser: Parser) -> Floats:
    matrix = parser.array(2)
    if not matrix.size or not (abs(matrix) < 1e30).all():
        raise InputError("The transform is empty, or holds values that are not usable numbers.")
    return matrix.astype(np.float32)


def write_transform(out: Composer, matrix: Floats) -> None:
    out.array(matrix)
