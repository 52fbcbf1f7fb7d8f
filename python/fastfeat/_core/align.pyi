from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

class Lexicon:
    def __init__(
        self, start: int, finals: _Floats, first_arcs: NDArray[np.int64], arcs: NDArray[np.int32], /
    ) -> None: ...

class Decoder:
    def __init__(
        self,
        tree: object,
        transitions: object,
        costs: NDArray[Any],
        first_gaussians: NDArray[Any],
        constants: NDArray[Any],
        weights: NDArray[Any],
        /,
    ) -> None: ...
    def align(
        self,
        lexicon: Lexicon,
        words: Sequence[int],
        features: _Floats,
        acoustic_scale: float,
        beam: float,
        retry_beam: float,
        careful: bool,
        /,
    ) -> tuple[NDArray[np.int32], float, bool] | None: ...
