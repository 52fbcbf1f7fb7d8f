"""What holds with none of the replaced libraries installed."""

import subprocess
import sys

import numpy as np
import pytest

import fastfeat
from fastfeat.compat import kaldi_native_fbank as knf
from fastfeat.compat import librosa, python_speech_features, torchaudio_kaldi, transformers, whisper
from support import assert_same_bits, noise

AUDIO = noise(4000, dtype=np.float32)


def test_no_original_is_imported():
    modules = "kaldi_native_fbank, librosa, python_speech_features, torchaudio_kaldi, transformers"
    code = (
        f"import sys; from fastfeat import *; from fastfeat.compat import {modules}, whisper; "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = {"torch", "librosa", "transformers", "lhotse", "scipy", "matplotlib", "distributed"}
    assert not others & set(loaded)


def test_torchaudios_functions_take_arrays():
    got = torchaudio_kaldi.mfcc(np.stack([-AUDIO * 2, AUDIO]), channel=1)
    assert_same_bits(got, fastfeat.mfcc(AUDIO, dither=0, use_energy=False))


def test_shapes_and_types():
    whispered = np.asarray(whisper.log_mel_spectrogram(AUDIO, 128, padding=160))
    results = [whispered, librosa.feature.mfcc(y=AUDIO), python_speech_features.logfbank(AUDIO)]
    assert [(each.shape, each.dtype) for each in results] == [
        ((128, 26), np.float32),
        ((20, 8), np.float32),
        ((24, 26), np.float64),
    ]


def test_a_window_that_changes_in_place_gets_a_new_plan():
    window = np.ones(400)
    before = transformers.spectrogram(AUDIO, window, 400, 160)
    window *= 2
    np.testing.assert_array_equal(transformers.spectrogram(AUDIO, window, 400, 160), 2 * before)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: transformers.spectrogram(AUDIO, np.ones(400), 400, 160, power=None), "power"),
        (lambda: whisper.log_mel_spectrogram(AUDIO, device="cuda"), "device"),
        (lambda: librosa.melspectrogram(y=AUDIO * 1j), "y"),
        (lambda: librosa.melspectrogram(y=AUDIO, n_mel=3), "n_mel"),
        (lambda: torchaudio_kaldi.fbank(AUDIO), "waveform"),
    ],
)
def test_what_cannot_be_honoured_is_named(call, name):
    with pytest.raises(fastfeat.FastfeatError, match=f"`{name}`"):
        call()


def test_only_the_latest_frames_are_kept():
    options = knf.FbankOptions(knf.FrameExtractionOptions(dither=0, max_feature_vectors=5))
    online = knf.OnlineFbank(knf.FbankOptions.from_dict(options.as_dict()))
    online.accept_waveform(16000, AUDIO.tolist())
    assert_same_bits(online.get_frame(18), fastfeat.fbank(AUDIO, dither=0)[18])
    with pytest.raises(IndexError, match="from 18 to below 23"):
        online.get_frame(17)
    with pytest.raises(AttributeError):
        options.frame_opts.dithering = 1
