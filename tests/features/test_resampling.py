"""The resampler's order of additions, which fixes its bits."""

import numpy as np
import pytest

import fastfeat
from fastfeat.features.sinc import sinc_filter
from support import assert_same_bits, noise


def in_numpy(samples, old, new):
    design = sinc_filter(old, new)
    periods, phases = np.divmod(np.arange(design.output_size(len(samples))), len(design.firsts))
    taps = design.weights.shape[1]
    places = (periods * design.step + design.firsts[phases])[:, None] + np.arange(taps) + taps
    products = np.pad(samples.astype(np.float32), 2 * taps)[places + taps] * design.weights[phases]
    s = np.zeros((8, len(products)), np.float32)
    for group in range(0, taps, 8):
        s += products[:, group : group + 8].T
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("old", "new", "size"),
    [
        *((48000, 16000, size) for size in (1, 50, 3841, 20_000)),
        (44100, 16000, 80_000),
        (32000, 16000, 20_000),
        (24000, 16000, 20_000),
        (14400, 16000, 9_000),
        (8000, 48000, 3_000),
        (16000, 17777, 500),
        (96000, 1000, 30_000),
    ],
)
def test_the_core_adds_as_numpy_does(old, new, size, dtype):
    samples = noise(size, dtype=dtype)
    samples[size // 2 : size // 2 + 300] = 0
    assert_same_bits(fastfeat.resample(samples, old, new), in_numpy(samples, old, new))


@pytest.mark.parametrize("place", [0, 9_000, 19_999])
def test_a_sample_that_is_not_finite_is_named(place):
    samples = noise(20_000, dtype=np.float32)
    samples[place] = np.inf
    with pytest.raises(fastfeat.InputError, match=f"Sample {place} is infinite"):
        fastfeat.resample(samples, 48000, 16000)
