from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Doubles = NDArray[np.float64]

class Transducer:
    def __init__(
        self, start: int, finals: _Floats, first_arcs: NDArray[np.int64], arcs: NDArray[np.int32], /
    ) -> None: ...

Lexicon = Transducer

class Graph: ...

class HmmSet:
    def __init__(self, tree: object, transitions: object, /) -> None: ...
    def compile(
        self,
        transducer: Transducer,
        transcripts: Sequence[Sequence[int]],
        careful: bool,
        check: Callable[[], None],
        /,
    ) -> list[Graph | str]: ...

class Gmms:
    def __init__(
        self, first_gaussians: NDArray[Any], constants: NDArray[Any], weights: NDArray[Any], /
    ) -> None: ...

class FrameAlignment:
    ids: NDArray[np.int32]
    cost: float
    log_likelihood: float
    retried: bool

class Decoder:
    def __init__(
        self, gmms: Gmms, costs: NDArray[Any], acoustic_scale: float, beams: Sequence[float], /
    ) -> None: ...
    def align(
        self, graphs: Sequence[Graph], features: Sequence[_Floats], check: Callable[[], None], /
    ) -> list[FrameAlignment | str]: ...

class FmllrSums:
    frames: int
    linear: _Doubles
    quadratic: _Doubles

def fmllr_sums(
    first: Gmms, model: Gmms, features: _Floats, pdfs: NDArray[np.int32], /
) -> FmllrSums: ...
def fmllr_transform(
    inverses: _Doubles, centres: _Doubles, frames: float, sweeps: int, /
) -> _Doubles: ...
