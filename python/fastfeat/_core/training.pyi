from typing import Any

import numpy as np
from numpy.typing import NDArray

_Singles = NDArray[np.float32]

def project_frames(
    frames: _Singles,
    bounds: NDArray[Any],
    weights: NDArray[Any],
    offsets: NDArray[Any],
    out: _Singles,
    /,
) -> None: ...
def accumulate_gaussians(
    first_gaussians: NDArray[Any],
    constants: NDArray[Any],
    weights: NDArray[Any],
    pdfs: NDArray[Any],
    scored: _Singles,
    summed: _Singles,
    /,
) -> tuple[NDArray[np.float64], _Singles]: ...
def score_labelled_frames(
    first_gaussians: NDArray[Any],
    constants: NDArray[Any],
    weights: NDArray[Any],
    pdfs: NDArray[Any],
    scored: _Singles,
    /,
) -> _Singles: ...
