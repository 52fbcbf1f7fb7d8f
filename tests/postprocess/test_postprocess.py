"""Properties. Kaldi's own values are in cli/test_tools.py."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastfeat
from support import noise

FEATURES = noise((200, 13), dtype=np.float32) / 100 + 7


def test_statistics_add_up_and_normalise():
    stats = fastfeat.cmvn_stats(FEATURES[:77]) + fastfeat.cmvn_stats(FEATURES[77:])
    np.testing.assert_allclose(stats, fastfeat.cmvn_stats(FEATURES), rtol=1e-12)
    normalised = fastfeat.apply_cmvn(FEATURES, stats, norm_vars=True)
    np.testing.assert_allclose(normalised.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(normalised.std(axis=0), 1, atol=1e-5)
    restored = fastfeat.apply_cmvn(normalised, stats, norm_vars=True, reverse=True)
    np.testing.assert_allclose(restored, FEATURES, atol=1e-4)


def test_weights_count_frames():
    got = fastfeat.cmvn_stats(FEATURES[:3], weights=[2, 0, 1])
    np.testing.assert_allclose(got, fastfeat.cmvn_stats(FEATURES[[0, 0, 2]]))


@given(st.integers(1, 60), st.integers(1, 30), st.integers(0, 70), st.booleans())
def test_sliding_windows_follow_kaldis_rule(size, window, least, center):
    frames = FEATURES[:size]
    got = fastfeat.sliding_cmvn(frames, cmn_window=window, min_cmn_window=least, center=center)
    for t in range(size):
        start = max(t - (window // 2 if center else window), 0)
        end = start + window if center else max(t + 1, least)
        around = frames[max(start - max(end - size, 0), 0) : end]
        np.testing.assert_allclose(got[t], frames[t] - around.mean(axis=0, dtype=float), atol=1e-4)


def test_sliding_cmvn_stays_exact_far_into_a_recording():
    frames = noise((50_000, 2), dtype=np.float32) + 1e6
    around = frames[-601:].astype(float)
    wanted = (around[-1] - around.mean(axis=0)) / around.std(axis=0)
    np.testing.assert_allclose(fastfeat.sliding_cmvn(frames, norm_vars=True)[-1], wanted, rtol=1e-6)


@pytest.mark.parametrize("dim", [1, 13, 17])
def test_the_deltas_of_a_parabola(dim):
    times = np.tile(np.arange(30.0)[:, None], dim)
    got = fastfeat.add_deltas(times**2)
    np.testing.assert_allclose(
        got[4:-4], np.hstack([times**2, 2 * times, times * 0 + 2])[4:-4], atol=1e-4
    )


def test_empty_features_keep_their_dimension():
    empty = FEATURES[:0]
    steps = (fastfeat.add_deltas, fastfeat.splice, fastfeat.apply_cmvn, fastfeat.sliding_cmvn)
    assert [step(empty).shape for step in steps] == [(0, 39), (0, 117), (0, 13), (0, 13)]


def test_mismatched_shapes_are_named():
    with pytest.raises(fastfeat.InputError, match=r"\(2, 14\), but these are \(2, 6\)"):
        fastfeat.apply_cmvn(FEATURES, fastfeat.cmvn_stats(FEATURES[:, :5]))
    with pytest.raises(fastfeat.InputError, match="13 or 14 columns"):
        fastfeat.transform(FEATURES, np.eye(15))
    with pytest.raises(fastfeat.InputError, match="matrix"):
        fastfeat.add_deltas(FEATURES[0])


@pytest.mark.parametrize(
    ("count", "step", "wanted"),
    [
        (7, 6, [[0, 0, 0, 0, 1, 2, 3], [3, 4, 5, 6, 7, 7, 7]]),
        (4, 3, [[0, 0, 1, 2], [2, 3, 4, 5], [5, 6, 7, 7]]),
    ],
)
def test_stacked_frames_repeat_the_first_and_the_last(count, step, wanted):
    got = fastfeat.stack_frames(FEATURES[:8], count=count, step=step)
    assert np.array_equal(got, FEATURES[np.array(wanted)].reshape(len(wanted), -1))


@pytest.mark.parametrize("dim", [1, 13, 80])
def test_statistics_are_the_sums_of_float32_terms(dim):
    frames = noise((203, dim), dtype=np.float32)
    sums = [[*frames.sum(axis=0, dtype=float), 203], [*(frames**2).sum(axis=0, dtype=float), 0]]
    np.testing.assert_allclose(fastfeat.cmvn_stats(frames), sums, rtol=1e-13)


def test_a_constant_column_is_named():
    frames = np.hstack([FEATURES, np.ones((200, 1))])
    with pytest.warns(fastfeat.FastfeatWarning, match="Dimension 13"):
        assert not fastfeat.apply_cmvn(frames, norm_vars=True)[:, 13].any()


@pytest.mark.parametrize("values", [np.ones((3, 2), complex), [["1", "2"]]])
def test_complex_numbers_and_text_are_not_features(values):
    for step in (fastfeat.add_deltas, fastfeat.compute_vad):
        with pytest.raises(fastfeat.InputError, match="real numbers"):
            step(values)
