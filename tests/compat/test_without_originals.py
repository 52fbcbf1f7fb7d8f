"""What holds with none of the replaced libraries installed."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.compat import (
    faster_whisper,
    librosa,
    python_speech_features,
    torchaudio_kaldi,
    transformers,
    whisper,
)
from fastfeat.compat import kaldi_native_fbank as knf
from support import assert_same_bits, noise

AUDIO = noise(4000, dtype=np.float32)


def test_no_original_is_imported():
    modules = "kaldi_native_fbank, librosa, python_speech_features, torchaudio_kaldi, transformers"
    modules += ", faster_whisper, kaldiio"
    code = (
        f"import sys; from fastfeat import *; from fastfeat.compat import {modules}, whisper; "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = {"torch", "librosa", "transformers", "lhotse", "scipy", "matplotlib", "distributed"}
    others |= {"faster_whisper", "kaldiio", "whisper"}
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
        (lambda: faster_whisper.FeatureExtractor()(AUDIO[None]), "waveform"),
        (lambda: python_speech_features.mfcc(AUDIO[None]), "signal"),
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


def whisper_by_the_book(samples, n_mels):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 200, "reflect"), 400)[::160]
    power = abs(np.fft.rfft(frames[:-1] * np.hanning(401)[:-1])) ** 2
    filters = faster_whisper.FeatureExtractor.get_mel_filters(16000, 400, n_mels)
    logs = np.log10(np.maximum(filters @ power.T, 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@pytest.mark.parametrize("gain", [1 / 32768, 1e-8])  # The peak sets the floor, or 1e-10 does.
@pytest.mark.parametrize("padding", [0, 160, 1000, 9000])
def test_whispers_scale_and_floors(gain, padding):
    audio = AUDIO * np.float32(gain)
    wanted = whisper_by_the_book(np.pad(audio, (0, padding)), 80)
    extracted = faster_whisper.FeatureExtractor()(audio, padding)
    for got in (whisper.log_mel_spectrogram(audio, padding=padding), extracted):
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=0, atol=1e-4)


def test_whisper_reads_files_without_ffmpeg(here, monkeypatch):
    monkeypatch.setenv("PATH", str(here))
    tone = np.sin(np.arange(48_000) * 0.02) / 2
    soundfile.write("plain.flac", AUDIO.astype(np.int16), 16000)
    soundfile.write("stereo.wav", np.stack([tone, tone / 2], axis=1), 48000)
    assert_same_bits(whisper.load_audio("plain.flac"), np.trunc(AUDIO) / 32768 + np.float32(0))
    converted = whisper.load_audio("stereo.wav")
    np.testing.assert_allclose(converted[99:-99], 0.75 * tone[::3][99:-99], atol=2e-3)
    assert whisper.log_mel_spectrogram(here / "stereo.wav").shape == (80, 100)


def test_pad_or_trim():
    square = np.int16([[1, 2], [3, 4]])
    assert whisper.pad_or_trim(square, 3).tolist() == [[1, 2, 0], [3, 4, 0]]
    assert faster_whisper.pad_or_trim(square, 1, axis=0).tolist() == [[1, 2]]


def test_streamed_whisper_powers_are_centred_half_a_shift_later():
    online = knf.OnlineWhisperFbank(knf.WhisperFeatureOptions(dim=128))
    online.accept_waveform(16000, AUDIO / 32768)
    online.input_finished()
    assert online.num_frames_ready == 25
    wanted = whisper_by_the_book(AUDIO[80:] / 32768, 128)[:, 9]
    np.testing.assert_allclose((np.log10(online.get_frame(9)) + 4) / 4, wanted, atol=1e-4)


def test_sigproc():
    sigproc = python_speech_features.sigproc
    frames = sigproc.framesig(AUDIO, 399.5, 170, np.hamming)
    assert frames.shape == (23, 400)
    np.testing.assert_allclose(sigproc.deframesig(frames, 4000, 400, 170, np.hamming), AUDIO)
    wanted = abs(np.fft.rfft(frames, 512)) ** 2 / 512
    np.testing.assert_allclose(sigproc.powspec(frames, 512), wanted, atol=1e-6 * wanted.max())
    decibels = 10 * np.log10(wanted / wanted.max())
    np.testing.assert_allclose(sigproc.logpowspec(frames, 512), decibels, atol=1e-2)


def test_the_warp_divides_between_its_bends_and_leaves_the_outside():
    warped = torchaudio_kaldi.vtln_warp_freq(
        100, 7500, 20, 7800, 1.25, np.array([10, 1000, 7900.0])
    )
    np.testing.assert_allclose(warped, [10, 800, 7900])
