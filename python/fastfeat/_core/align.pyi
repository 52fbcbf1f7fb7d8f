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
    phones: list[int]
    bounds: list[int]
    shifts: list[float]

def id_line(key: bytes, ids: NDArray[np.int32], /) -> bytes: ...
def ctm_lines(prefix: bytes, intervals: list[tuple[object, ...]], decimals: int, /) -> bytes: ...

class Probe:
    first_word: int
    last_word: int
    pause_frames: int
    pause_middle: int
    words_before_pause: int

class GapSurvey:
    gaps: list[list[int]]
    word_frames: int
    word_misfit: float

class Decoder:
    def __init__(
        self,
        gmms: Gmms,
        by_id: object,
        costs: NDArray[Any],
        acoustic_scale: float,
        beams: Sequence[float],
        fine_boundaries: bool,
        /,
    ) -> None: ...
    def align(
        self, graphs: Sequence[Graph], features: Sequence[_Floats], check: Callable[[], None], /
    ) -> list[FrameAlignment | str]: ...
    def probe(
        self,
        graph: Graph,
        features: _Floats,
        pauses: Sequence[int],
        expected_word: int,
        check: Callable[[], None],
        /,
    ) -> Probe | str: ...
    def find_gaps(
        self,
        graph: Graph,
        features: _Floats,
        pauses: Sequence[int],
        leeway: object,
        check: Callable[[], None],
        /,
    ) -> GapSurvey | str: ...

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
