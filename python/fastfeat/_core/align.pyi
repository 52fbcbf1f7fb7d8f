from collections.abc import Callable, Iterable, Sequence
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
    def phone_loop(
        self,
        features: _Floats,
        first_pdfs: Sequence[int],
        phone_cost: float,
        check: Callable[[], None],
        /,
    ) -> _Floats: ...

class FrameAlignment:
    ids: NDArray[np.int32]
    cost: float
    log_likelihood: float
    retried: bool
    phones: list[int]
    bounds: list[int]

def id_line(key: bytes, ids: NDArray[np.int32], /) -> bytes: ...
def ctm_lines(
    prefix: bytes, intervals: Iterable[tuple[object, ...]], decimals: int, /
) -> bytes: ...

class Probe:
    first_word: int
    last_word: int
    pause_frames: int
    pause_middle: int
    words_before_pause: int

class Decoder:
    def __init__(
        self,
        gmms: Gmms,
        by_id: object,
        costs: NDArray[Any],
        stay_odds: NDArray[Any],
        acoustic_scale: float,
        /,
    ) -> None: ...
    def align(
        self,
        graphs: Sequence[Graph],
        features: Sequence[_Floats],
        beams: Sequence[float],
        check: Callable[[], None],
        /,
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
        filler: _Floats,
        pauses: Sequence[int],
        noises: Sequence[int],
        optional: Sequence[tuple[int, int]],
        costs: object,
        check: Callable[[], None],
        /,
    ) -> list[list[int]] | str: ...
    def place_boundaries(
        self,
        ids: NDArray[np.int32],
        features: _Floats,
        onset_odds: _Floats,
        acoustic_scale: float,
        reach: int,
        check: Callable[[], None],
        /,
    ) -> tuple[_Floats, _Floats, _Floats]: ...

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
