"""The core spells alignments as Python's own formatting would."""

import itertools

import numpy as np
import pytest

from fastfeat import _core


@pytest.mark.parametrize("shift", [10, 12.5, 62.5, 220 / 22.05])
@pytest.mark.parametrize("step", [1, 0.1])
def test_times_are_rounded_as_printf_rounds(shift, step):
    bounds = [round(step * n, 1) for n in range(2000)] + [4_000_000]
    spelled = _core.AlignmentLines(shift, {7: b"a"})
    spelled.add_phones(b"k", [7] * 2000, bounds)
    assert spelled.phones().decode().splitlines() == [
        f"k 1 {start * shift / 1000:.3f} {(end - start) * shift / 1000:.3f} a"
        for start, end in itertools.pairwise(bounds)
    ]


def test_ids_and_words_are_spelled_as_kaldi_does():
    spelled = _core.AlignmentLines(10, {})
    spelled.add_ids(b"k\xff", np.array([1, 20, 2**31 - 1], np.int32))
    spelled.add_words(b"k", b"one unsaid two", [(0, 1), (0, 0), (2, 3)], [0, 5, 9, 120])
    assert spelled.ids() == b"k\xff 1 20 2147483647 \n"
    assert spelled.words() == b"k 1 0.000 0.050 one \nk 1 0.090 1.110 two \n"
