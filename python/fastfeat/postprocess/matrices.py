"""The check that every step makes of its features."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.errors import InputError

Floats = NDArray[np.float32]


def as_matrix(values: ArrayLike, what: str = "Features", dtype: type = np.float32) -> NDArray[Any]:
    try:
        matrix: NDArray[Any] = np.asarray(values, dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} must be a matrix of numbers: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"{what} must be a matrix, but the shape is {matrix.shape}.")
    return matrix
