"""What is particular to PLP. test_values.py compares it with Kaldi's."""

import numpy as np
import pytest

import fastfeat
from fastfeat import OptionError
from support import assert_same_bits, noise


def test_digital_silence_has_a_flat_spectrum():
    features = fastfeat.plp(np.zeros(900, np.int16), dither=0)
    np.testing.assert_allclose(features, [[np.log(2.0**-23)] + [0] * 12] * 4, atol=1e-5)


def test_the_floors_of_silence_are_kaldis():
    silence = np.zeros(400, np.int16)
    assert fastfeat.plp(silence, dither=0, raw_energy=False)[0, 0] == pytest.approx(-87.33655)
    assert fastfeat.plp(silence, dither=0, use_energy=False)[0, 0] == np.float32(2.0**-126)


@pytest.mark.parametrize(
    "options", [{}, {"compress_factor": 1}, {"lpc_order": 100, "num_ceps": 40}]
)
def test_a_prediction_that_rounding_breaks_gives_numbers(options):
    tone = np.sin(np.arange(4000) * 0.7)
    for samples in (30000 * tone, 32767 * np.sign(tone), np.full(4000, 5), np.zeros(4000)):
        got = fastfeat.plp(samples, dither=0, **options)
        assert np.isfinite(got).all()
        assert_same_bits(got, fastfeat.reference.plp(samples, dither=0, **options))


def test_short_audio_gives_no_frames():
    assert fastfeat.plp(noise(399), num_ceps=5).shape == (0, 5)


def test_means_cannot_be_streamed():
    with pytest.raises(OptionError, match="subtract_mean"):
        fastfeat.Plp(subtract_mean=True).stream()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_ceps": 14}, r"`lpc_order` \+ 1 \(13\)"),
        ({"lpc_order": 101}, "1 to 100"),
        ({"compress_factor": 0}, "compress_factor"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(OptionError, match=message):
        fastfeat.Plp(**options)
