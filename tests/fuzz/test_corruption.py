"""Cut and corrupted input ends only in our own errors."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.parsers import FINDINGS, SEEDS, survives

EDITS = st.tuples(
    st.integers(0, 60) | st.integers(0, 1 << 16),
    st.integers(0, 4),
    st.binary(max_size=4)
    | st.sampled_from([b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4), b"-1", b"nan"]),
)


@pytest.mark.parametrize(("parser", "data"), FINDINGS)
def test_what_fuzzing_found_is_refused(parser, data):
    assert not survives(parser, data)


@pytest.mark.parametrize("parser", SEEDS)
def test_the_seeds_are_valid(parser):
    assert all(survives(parser, seed) for seed in SEEDS[parser])


@pytest.mark.parametrize("parser", SEEDS)
@settings(max_examples=200)
@given(st.integers(0, 99), st.lists(EDITS, max_size=3), st.none() | st.integers(0, 1 << 16))
def test_damage_raises_nothing_else(parser, choice, edits, cut):
    data = bytearray(SEEDS[parser][choice % len(SEEDS[parser])])
    for place, removed, inserted in edits:
        at = place % (len(data) + 1)
        data[at : at + removed] = inserted
    parsed = survives(parser, bytes(data if cut is None else data[: cut % (len(data) + 1)]))
    assert parsed or edits or cut is not None
