"""The core spells alignments as Python's own formatting would."""

import itertools

import numpy as np
import pytest

from fastfeat import _core
from fastfeat.align.outputs.ctm import ctm_lines


@pytest.mark.parametrize("shift", [10, 12.5, 62.5, 220 / 22.05])
@pytest.mark.parametrize("decimals", [2, 3])
def test_times_are_rounded_as_printf_rounds(shift, decimals):
    times = [n * shift / 10_000 for n in range(4000)] + [40_000]
    intervals = [("a", start, end) for start, end in itertools.pairwise(times)]
    assert ctm_lines("k", "B", intervals, decimals).decode().splitlines() == [
        f"k B {start:.{decimals}f} {end - start:.{decimals}f} a" for _, start, end in intervals
    ]


def test_a_label_is_one_field_and_a_confidence_follows_it():
    words = [("1 000", 0, 0.05, 0.25), ("caf\udce9", 0.09, 1.2, None)]
    assert ctm_lines("k", "1", words) == b"k 1 0.000 0.050 1_000 0.250\nk 1 0.090 1.110 caf\xe9\n"


def test_ids_are_spelled_as_kaldi_does():
    ids = np.array([1, 20, -(2**31)], np.int32)
    assert _core.id_line(b"k\xff", ids) == b"k\xff 1 20 -2147483648 \n"
