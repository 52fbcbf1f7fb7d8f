from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Numbers = NDArray[np.int32]

def learn_g2p(
    letters: _Numbers, letter_starts: _Numbers, phones: _Numbers, phone_starts: _Numbers, /
) -> tuple[_Numbers, _Numbers, _Numbers, _Numbers]: ...

class GraphoneNgrams:
    def __init__(self, ngrams: _Numbers, /) -> None: ...
    def guess(self, letters: Sequence[tuple[int, int]], /) -> list[tuple[list[int], float]]: ...
