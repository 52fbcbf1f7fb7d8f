"""Checks and converts the matrices that users pass, such as features and transforms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.errors import InputError

Floats = NDArray[np.float32]


def as_matrix(values: ArrayLike, what: str = "Features", dtype: type = np.float32) -> NDArray[Any]:
    if type(values) is np.ndarray and values.dtype == dtype and values.ndim == 2:
        return values
    try:
        given = np.asarray(values)
        if given.dtype.kind not in "biufO":  # A cast would drop imaginary parts, and parse text.
            raise TypeError(f"the type is {given.dtype}.")
        with np.errstate(over="ignore"):  # What overflows becomes infinite.
            matrix: NDArray[Any] = given.astype(dtype, copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} must be a matrix of real numbers: {error}") from None
    if matrix.ndim != 2:
        raise InputError(f"{what} must be a matrix, but the shape is {matrix.shape}.")
    return matrix
