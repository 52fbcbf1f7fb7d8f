import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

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
