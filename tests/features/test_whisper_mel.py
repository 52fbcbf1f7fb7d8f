import numpy as np
import pytest

from fastfeat import Audio, InputError, OptionError, WhisperMel, reference, whisper_mel
from support import assert_same_bits, noise


def formula(samples, bins):
    """In float64, sharing nothing with the package."""
    padded = np.pad(samples / 32768, 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:-1]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), bins + 2)
    hertz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    corners = np.lib.stride_tricks.sliding_window_view(hertz, 3)
    bank = [np.interp(np.arange(201) * 40, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners]
    logs = np.log10(np.maximum(power @ np.transpose(bank), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@pytest.mark.parametrize("bins", [80, 128])
def test_against_a_float64_formula(speech, bins):
    samples = np.pad(speech, (0, 2000))  # The floor shows in silence.
    got = whisper_mel(samples, num_mel_bins=bins)
    np.testing.assert_allclose(got, formula(samples, bins), rtol=0, atol=1e-4)
    assert_same_bits(reference.whisper_mel(samples, num_mel_bins=bins), got)
    assert_same_bits(WhisperMel(num_mel_bins=bins)(samples / 32768, scale=32768), got)


@pytest.mark.oracle
def test_against_transformers(speech):
    from transformers import WhisperFeatureExtractor

    result = WhisperFeatureExtractor()(speech / 32768, sampling_rate=16000, padding="longest")
    np.testing.assert_allclose(whisper_mel(speech).T, result.input_features[0], rtol=0, atol=1e-4)


def test_what_whisper_has_no_use_for_is_refused():
    with pytest.raises(OptionError, match="80 or 128"):
        WhisperMel(num_mel_bins=40)
    with pytest.raises(OptionError, match="cannot stream"):
        WhisperMel().stream()
    with pytest.raises(InputError, match=r"16000\. Set `allow_upsample`"):
        whisper_mel(Audio(noise(900), 8000))
