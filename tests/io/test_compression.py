"""Compressed columns against plain formulas, at sizes on both sides of each vector and strip."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

from fastfeat import _core, isa
from fastfeat.io.objects.compressed import BYTES, COLUMN_BYTES, WORDS
from support import ROOT, assert_same_bits

SHAPES = [*itertools.product([5, 8, 15, 16, 17, 64, 67, 130], [1, 3, 4, 9, 70]), (33_000, 2)]
FIRST_BYTES, STEPS = np.array([0, 64, 192]), np.float32([64, 128, 63])
LOW, SPAN = np.float32(-9), np.float32(18)


def matrices():
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        values = rng.normal(size=shape).astype(np.float32)
        yield from (values, values.round())


def even_steps(values, steps):
    share = np.clip((values - LOW) / SPAN, 0, 1)
    return (np.float64(share * np.float32(steps)) + 0.499).astype(int)


def marks_of(column):
    quarter = len(column) // 4
    marks = even_steps(np.sort(column)[[0, quarter, 3 * quarter, -1]], 65535)
    for k in (1, 2, 3):
        marks[k] = max(marks[k], marks[k - 1] + 1)
    return marks


def bytes_of(column, bounds):
    stretch = np.searchsorted(bounds[1:3], column, side="right")
    share = (column - bounds[stretch]) / np.diff(bounds)[stretch]
    steps = np.clip(np.floor(np.float64(share * STEPS[stretch]) + 0.5), 0, STEPS[stretch])
    return FIRST_BYTES[stretch] + steps.astype(int)


def values_of(column_bytes, bounds):
    stretch = np.searchsorted(FIRST_BYTES[1:], column_bytes)
    rise = np.diff(bounds)[stretch] * np.float32(column_bytes - FIRST_BYTES[stretch])
    return np.float32(bounds[stretch] + rise * (1 / np.float64(STEPS[stretch])))


def test_columns_follow_the_formulas():
    for matrix in matrices():
        rows, columns = matrix.shape
        packed = _core.compress(matrix, COLUMN_BYTES, LOW, SPAN)
        expanded = _core.decompress(packed, COLUMN_BYTES, LOW, SPAN, rows, columns)
        marks = packed[: 8 * columns].view(np.uint16).reshape(columns, 4)
        stored = packed[8 * columns :].reshape(columns, rows)
        for at, column in enumerate(matrix.T):
            assert marks[at].tolist() == marks_of(column).tolist()
            bounds = LOW + SPAN * np.float32(1 / 65535) * np.float32(marks[at])
            assert stored[at].tolist() == bytes_of(column, bounds).tolist()
            assert_same_bits(expanded[:, at], values_of(stored[at], bounds))


def test_even_steps_follow_the_formula_and_stop_at_the_ends_of_the_range():
    for matrix in matrices():
        for packing, kind in ((WORDS, np.uint16), (BYTES, np.uint8)):
            packed = _core.compress(matrix * 5, packing, LOW, SPAN).view(kind)
            assert packed.tolist() == even_steps(matrix.ravel() * 5, np.iinfo(kind).max).tolist()


@pytest.mark.parametrize("name", ["baseline", "avx2"])
def test_on_another_instruction_set(name):
    if name == isa() or isa() == "baseline":
        pytest.skip("This CPU has no better set.")
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "formula"]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "FASTFEAT_ISA": name}, check=True)
