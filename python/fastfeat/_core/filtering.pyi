import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

class FftTables:
    def __init__(self, roots: _Floats, /) -> None: ...

def resample_spectrally(
    forward: FftTables,
    inverse: FftTables,
    input_hop: int,
    output_hop: int,
    lead: int,
    gains: _Floats,
    input: _Floats,
    output_size: int,
    /,
) -> _Floats: ...
def convolve(fft: FftTables, input: _Floats, response: _Floats, /) -> _Floats: ...
