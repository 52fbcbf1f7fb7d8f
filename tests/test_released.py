"""What a release computed and stored stays valid. Nothing expected here is ever edited."""

import hashlib
import json

import numpy as np
import pytest

import fastfeat
from fastfeat.reference import fft, stages
from support import DATA

RELEASED = DATA / "released" / "0.1.0"

CALLS = {
    "fbank": lambda x: fastfeat.fbank(x),
    "fbank-80": lambda x: fastfeat.fbank(x, num_mel_bins=80, dither=0),
    "fbank-energy": lambda x: fastfeat.fbank(x, use_energy=True, use_power=False, seed=7),
    "fbank-float": lambda x: fastfeat.fbank(x / np.float32(32768), scale=32768, dither=0),
    "fbank-vtln": lambda x: fastfeat.fbank(x, vtln_warp=0.9, window_type="hamming"),
    "mfcc": lambda x: fastfeat.mfcc(x),
    "mfcc-8k": lambda x: fastfeat.mfcc(x, sample_frequency=8000, dither=0, raw_energy=False),
    "mfcc-hires": lambda x: fastfeat.mfcc(x, num_mel_bins=40, num_ceps=40, use_energy=False),
    "mfcc-htk": lambda x: fastfeat.mfcc(x, htk_compat=True, subtract_mean=True),
    "mfcc-resampled": lambda x: fastfeat.Mfcc(allow_downsample=True)(x, sample_rate=44100),
    "spectrogram": lambda x: fastfeat.spectrogram(x),
    "spectrogram-48k": lambda x: fastfeat.spectrogram(x, sample_frequency=48000, dither=0),
    "resample-48-16": lambda x: fastfeat.resample(x, 48000, 16000),
    "resample-44-16": lambda x: fastfeat.resample(x, 44100, 16000),
    "resample-22-16": lambda x: fastfeat.resample(x, 22050, 16000),
    "resample-16-8": lambda x: fastfeat.resample(x, 16000, 8000),
    "resample-8-16": lambda x: fastfeat.resample(x, 8000, 16000),
    "resample-odd": lambda x: fastfeat.resample(x[:999], 16000, 17777),
}


def checksum(array):
    return hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", CALLS)
def test_results_keep_their_bits(name, speech):
    pinned = json.loads((RELEASED / "checksums.json").read_text())
    assert checksum(CALLS[name](speech)) == pinned[name]


def test_the_400_point_transform_moved_only_by_rounding(speech, monkeypatch):
    """The releases used the split-radix order, with which the reference gives their bits."""
    options = {"round_to_power_of_two": False, "snip_edges": False}
    monkeypatch.setattr(
        stages, "power_spectrum", lambda x, roots: fft.power(fft.real_fft(x, roots))[:201]
    )
    released = fastfeat.reference.fbank(speech, **options)
    assert checksum(released) == json.loads((RELEASED / "checksums.json").read_text())["fbank-400"]
    # A tenth of what is allowed against Kaldi, whose order is different again.
    differences = np.abs(fastfeat.fbank(speech, **options) - released)
    assert differences.mean() < 3e-5
    assert differences.max() < 1e-2
