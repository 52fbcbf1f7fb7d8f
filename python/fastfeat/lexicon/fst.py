"""OpenFst files with tropical weights: the vector and const formats, and fstprint's text."""

import io
import struct
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import fields, stream_lines

ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("next", "<i4")])

_MAGIC = struct.pack("<i", 2125659606)
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _IS_ALIGNED = 1, 2, 4
_CONST_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("count", "<u4"), ("empty", "<u4", 2)])
_STATE_WORDS = 3  # In the vector format: a final cost, and a count of 64 bits.


class Fst(NamedTuple):
    start: int
    final_costs: NDArray[np.float32]
    sources: NDArray[np.int64]  # The state that each arc leaves.
    arcs: NDArray[np.void]


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, len(_MAGIC)

    def skip(self, size: int) -> int:
        if not 0 <= size <= len(self.data) - self.at:
            raise InputError("The FST is cut short or corrupt.")
        self.at += size
        return self.at - size

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(layout, self.data, self.skip(struct.calcsize(layout)))

    def string(self) -> str:
        return self.data[self.skip(*self.numbers("<i")) : self.at].decode(errors="replace")

    def records(self, dtype: np.dtype[np.void], count: int, aligned: bool) -> NDArray[np.void]:
        self.skip(-self.at % 16 if aligned else 0)
        return np.frombuffer(self.data, dtype, count, self.skip(count * dtype.itemsize))

    def skip_symbols(self) -> None:
        self.numbers("<i")
        self.string()
        for _ in range(self.numbers("<qq")[1]):
            self.string()
            self.numbers("<q")


def _read_vector(cursor: _Cursor, start: int, states: int) -> Fst:
    words = np.frombuffer(cursor.data, "<u4", (len(cursor.data) - cursor.at) // 4, cursor.at).copy()
    counts, heads, at = words.data, array("q"), 0
    # A file written to a pipe does not know its number of states.
    while len(heads) != states and at + _STATE_WORDS <= len(counts):
        heads.append(at)
        at += _STATE_WORDS + 4 * counts[at + 1]
    if at > len(counts) or len(heads) < states or (states < 0 and at != len(counts)):
        raise InputError("The FST is cut short or corrupt.")
    firsts = np.array(heads, np.int64)
    in_arc = np.ones(at, bool)
    in_arc[firsts[:, None] + np.arange(_STATE_WORDS)] = False
    sources = np.repeat(np.arange(len(firsts)), words[firsts + 1])
    return Fst(start, words[firsts].view(np.float32), sources, words[:at][in_arc].view(ARC))


def _read_binary(data: bytes) -> Fst:
    cursor = _Cursor(data)
    layout, arc_type = cursor.string(), cursor.string()
    if layout not in ("vector", "const") or arc_type != "standard":
        raise InputError(
            f"The FST is of type {layout[:20]!r} with {arc_type[:20]!r} arcs, not vector or const "
            "with standard arcs. Convert it with fstconvert."
        )
    version, flags, _, start, states, arcs = cursor.numbers("<iiQqqq")
    for flag in (_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS):
        if flags & flag:
            cursor.skip_symbols()
    if layout == "vector":
        return _read_vector(cursor, start, states)
    aligned = bool(flags & _IS_ALIGNED) or version == 1
    table = cursor.records(_CONST_STATE, states, aligned)
    records = cursor.records(ARC, arcs, aligned)
    if table["count"].sum(dtype=np.int64) != arcs:
        raise InputError("The FST is corrupt: its states do not add up to its arcs.")
    return Fst(start, table["final"], np.repeat(np.arange(states), table["count"]), records)


def _read_text(data: bytes, inputs: dict[str, int], outputs: dict[str, int]) -> Fst:
    """Labels are names if all of them are in the symbol tables, and numbers otherwise."""
    rows = [(number, fields(line)) for number, line in stream_lines(io.BytesIO(data), "the FST")]
    named = all(row[2] in inputs and row[3] in outputs for _, row in rows if len(row) > 3)
    states: dict[int, int] = {}
    finals, sources, arcs = {}, [], []
    for number, row in rows:
        try:
            state = states.setdefault(int(row[0]), len(states))
            if len(row) <= 2:
                finals[state] = float(*row[1:])
                continue
            target, phone, word, *cost = row[1:]
            labels = (inputs[phone], outputs[word]) if named else (int(phone), int(word))
            if not 0 <= min(labels) <= max(labels) < 1 << 31:
                raise ValueError
            arcs.append((*labels, float(*cost), states.setdefault(int(target), len(states))))
            sources.append(state)
        except (ValueError, TypeError):
            raise InputError(
                f"Line {number} is neither an arc nor a final state of an FST."
            ) from None
    with np.errstate(over="ignore"):
        costs = np.array([finals.get(state, np.inf) for state in range(len(states))], np.float32)
        return Fst(0, costs, np.array(sources, np.int64), np.array(arcs, ARC))


def parse_fst(data: bytes, inputs: dict[str, int], outputs: dict[str, int]) -> Fst:
    fst = _read_binary(data) if data.startswith(_MAGIC) else _read_text(data, inputs, outputs)
    states, arcs = len(fst.final_costs), fst.arcs
    if not 0 <= fst.start < states or not len(arcs):
        raise InputError("The FST is empty.")
    if arcs["next"].max() >= states or min(arcs[f].min() for f in ("next", "input", "output")) < 0:
        raise InputError("The FST is corrupt: an arc has an impossible state or label.")
    if not ((arcs["cost"] > -1e30).all() and (fst.final_costs > -1e30).all()):
        raise InputError("The FST is corrupt: a weight is not a usable number.")
    return fst


def to_transducer(fst: Fst, disambiguation: Sequence[int] = ()) -> _core.Transducer:
    """The core's form of a lexicon, whose arcs have a phone as input and a word as output."""
    arcs = fst.arcs[np.lexsort((fst.arcs["output"], fst.sources))]
    arcs["input"][np.isin(arcs["input"], disambiguation)] = 0
    firsts = np.searchsorted(np.sort(fst.sources), np.arange(len(fst.final_costs) + 1))
    return _core.Transducer(fst.start, fst.final_costs, firsts, arcs.view(np.int32))
