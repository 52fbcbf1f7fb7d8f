from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

def isa() -> str: ...

class Engine:
    def __init__(self, plan: object) -> None: ...
    def run(self, jobs: Sequence[tuple[Any, ...]], threads: int) -> bool: ...

def resample(
    firsts: NDArray[np.int32],
    weights: _Floats,
    step: int,
    input: _Floats,
    input_start: int,
    output_start: int,
    output_size: int,
    /,
) -> _Floats: ...
def deltas(features: _Floats, kernels: _Floats, /) -> _Floats: ...
def extremes(values: _Floats, /) -> tuple[float, float] | None: ...
def compress(matrix: _Floats, packing: int, low: float, range: float, /) -> NDArray[np.uint8]: ...
def decompress(
    packed: NDArray[np.uint8], packing: int, low: float, range: float, rows: int, columns: int, /
) -> _Floats: ...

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
