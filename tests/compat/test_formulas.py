"""Each drop-in against its library's formula in float64, with no library installed."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fastfeat.compat import (
    faster_whisper,
    hifigan,
    librosa,
    torchaudio_kaldi,
    transformers,
    whisper,
)
from fastfeat.compat import kaldi_native_fbank as knf
from fastfeat.compat import python_speech_features as psf
from fastfeat.compat.transformers import mel_stages
from support import noise, stand_ins
from support.stand_ins import compat_module, tensor

AUDIO = noise(4000, dtype=np.float32) / np.float32(32768) + np.float32(0.05)  # With an offset.
FADING = AUDIO * np.geomspace(1, 1e-6, len(AUDIO), dtype=np.float32)
HANN = np.hanning(401)[:-1]
CONDITIONINGS = [(0.97, True), (0.5, False), (0.0, True)]


def powers(signal, window, size=512, hop=160, preemphasis=0.0, remove_dc=False):
    """As (frames, bins). The pre-emphasis is Kaldi's, within each frame."""
    frames = np.lib.stride_tricks.sliding_window_view(signal.astype(float), len(window))[::hop]
    frames = frames - remove_dc * frames.mean(axis=1, keepdims=True)
    frames = frames - preemphasis * np.hstack([frames[:, :1], frames[:, :-1]])
    return abs(np.fft.rfft(frames * window, size)) ** 2


def triangles(corners, points):
    return np.array(
        [np.interp(points, corners[i:][:3], [0, 1, 0]) for i in range(len(corners) - 2)]
    )


def kaldi_filters(count=23, high=8000):
    mels = np.log1p(np.array([20, high, *np.arange(257) * 31.25]) / 700)
    return triangles(np.linspace(*mels[:2], count + 2), mels[2:])


def slaney_filters(count, size):
    """For 16 kHz, each of unit area."""
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), count + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    filters = triangles(corners, np.arange(size // 2 + 1) * 16000 / size)
    return filters * 2 / (corners[2:] - corners[:-2])[:, None]


def dct(rows, size):
    matrix = np.cos(np.pi * np.outer(np.arange(rows), np.arange(size) + 0.5) / size)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def kaldi_fbank(signal, preemphasis, remove_dc, filters=None):
    spectra = powers(signal, np.hanning(400) ** 0.85, 512, 160, preemphasis, remove_dc)
    return np.log(spectra @ (kaldi_filters() if filters is None else filters).T)


def assert_near(got, wanted, tolerance=1e-3):
    got = got.numpy() if hasattr(got, "numpy") else got
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("preemphasis", "remove_dc"), CONDITIONINGS)
def test_torchaudios_fbank(preemphasis, remove_dc):
    options = {"preemphasis_coefficient": preemphasis, "remove_dc_offset": remove_dc}
    wanted = kaldi_fbank(AUDIO, preemphasis, remove_dc)
    assert_near(torchaudio_kaldi.fbank(AUDIO[None], **options), wanted)
    centred = torchaudio_kaldi.fbank(AUDIO[None], subtract_mean=True, **options)
    assert_near(centred, wanted - wanted.mean(axis=0))
    assert torchaudio_kaldi.fbank(AUDIO[None], min_duration=0.26).shape == (0,)


@pytest.mark.parametrize(("preemphasis", "remove_dc"), CONDITIONINGS)
def test_kaldi_native_fbank(preemphasis, remove_dc):
    frame = knf.FrameExtractionOptions(
        dither=0, preemph_coeff=preemphasis, remove_dc_offset=remove_dc
    )
    online = knf.OnlineFbank(knf.FbankOptions(frame, knf.MelBanksOptions(30, high_freq=-900)))
    online.accept_waveform(16000, AUDIO)
    got = np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])
    assert_near(got, kaldi_fbank(AUDIO, preemphasis, remove_dc, kaldi_filters(30, 7100)))


@pytest.mark.parametrize(("preemphasis", "remove_dc"), CONDITIONINGS)
def test_lhotses_fbank_as_a_drop_in_and_under_the_hook(monkeypatch, preemphasis, remove_dc):
    lhotse, layers = compat_module("lhotse", monkeypatch), stand_ins.lhotse_layers
    shared = {"sampling_rate": 16000, "frame_shift": 0.01, "snip_edges": False, "dither": 0}
    shared |= {"preemph_coeff": preemphasis, "remove_dc_offset": remove_dc}
    config = SimpleNamespace(
        **shared,
        frame_length=0.025,
        num_filters=23,
        window_type="povey",
        use_fft_mag=False,
        torchaudio_compatible_mel_scale=True,
        device="cpu",
    )
    layer = layers.Wav2LogFilterBank(
        wav2win=layers.Wav2Win(**shared, pad_length=512, _window=tensor(np.hanning(400) ** 0.85)),
        _fb=tensor(kaldi_filters().T),
        _eps=tensor(1e-7),
        use_energy=False,
        use_fft_mag=False,
    )
    wanted = kaldi_fbank(np.pad(AUDIO, 120, "symmetric"), preemphasis, remove_dc)
    assert_near(lhotse.Fbank(config).extract(AUDIO, 16000), wanted)
    assert_near(lhotse.hooked_forward(layer, tensor(AUDIO[None])), wanted[None])
    config.window_type, padded = "blackman", np.pad(AUDIO, 120, "symmetric")
    spectra = powers(padded, np.blackman(401)[:-1], 512, 160, preemphasis, remove_dc)
    assert_near(lhotse.Fbank(config).extract(AUDIO, 16000), np.log(spectra @ kaldi_filters().T))


@pytest.mark.parametrize(("preemphasis", "remove_dc"), CONDITIONINGS)
def test_transformers_spectrogram(preemphasis, remove_dc):
    filters, padded = slaney_filters(20, 512), np.pad(FADING, 200, "reflect")
    bands = filters @ powers(padded, HANN, 512, 160, preemphasis, remove_dc).T
    arguments = {"preemphasis": preemphasis, "remove_dc_offset": remove_dc, "log_mel": "dB"}
    arguments |= {"mel_filters": filters.T, "reference": 2.0, "db_range": 50.0}
    got = transformers.spectrogram(FADING, HANN, 400, 160, 512, 2.0, **arguments)
    assert_near(got, 10 * np.log10(np.maximum(bands, bands.max() * 1e-5) / 2))


@pytest.mark.parametrize("preemphasis", [0.97, 0.5])
def test_python_speech_features(preemphasis):
    emphasised = AUDIO - preemphasis * np.pad(AUDIO[:-1], (1, 0))
    spectra = powers(np.pad(emphasised, (0, 80)), np.ones(400)) / 512
    corners = 700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 28))
    bands = np.log(spectra @ triangles(np.floor(corners * 513 / 16000), np.arange(257)).T)
    assert_near(psf.logfbank(AUDIO, preemph=preemphasis), bands)
    cepstra = bands @ dct(13, 26).T * (1 + 11 * np.sin(np.pi * np.arange(13) / 22))
    assert_near(psf.mfcc(AUDIO, preemph=preemphasis, appendEnergy=False), cepstra)
    assert_near(psf.mfcc(AUDIO, preemph=preemphasis)[:, 0], np.log(spectra.sum(axis=1)))
    assert_near(psf.sigproc.preemphasis(AUDIO, preemphasis), emphasised, 1e-7)
    assert_near(psf.delta(np.arange(5.0)[:, None], 2)[:, 0], np.array([0.5, 0.8, 1, 0.8, 0.5]))


def floored_decibels(pad_mode, top_db, axes):
    """Of a loud clip and a quiet one, as (2, bands, frames)."""
    clips = [np.pad(gain * FADING, 200, pad_mode) for gain in (1, 0.01)]
    bands = np.array([slaney_filters(20, 400) @ powers(clip, HANN, 400).T for clip in clips])
    decibels = 10 * np.log10(np.maximum(bands, 1e-10))
    return np.maximum(decibels, decibels.max(axes, keepdims=True) - top_db)


@pytest.mark.parametrize(("version", "axes"), [("0.11.0", None), ("1.1.0", (1, 2))])
def test_librosas_mfcc_has_the_floor_of_the_installed_version(monkeypatch, version, axes):
    monkeypatch.setitem(sys.modules, "librosa", SimpleNamespace(__version__=version))
    arguments = {"y": np.stack([FADING, FADING / 100]), "sr": 16000, "n_fft": 400, "n_mels": 20}
    arguments |= {"hop_length": 160, "n_mfcc": 9}
    assert_near(librosa.mfcc(**arguments), dct(9, 20) @ floored_decibels("constant", 80, axes))
    lifter = 1 + 2 * np.sin(np.pi * np.arange(1, 10) / 4)[:, None]
    wanted = lifter * dct(9, 20) @ (floored_decibels("constant", 30, axes) - 10)
    assert_near(librosa.mfcc(**arguments, top_db=30, ref=10, lifter=4), wanted)


def test_a_short_window_stands_in_the_middle_of_librosas_frame():
    got = librosa.melspectrogram(y=AUDIO, sr=16000, n_fft=512, win_length=400, n_mels=20, power=1)
    magnitudes = powers(np.pad(AUDIO, 256), np.pad(HANN, 56), hop=512) ** 0.5
    assert_near(np.log(got), np.log(slaney_filters(20, 512) @ magnitudes.T))


@pytest.mark.parametrize(("shape", "axes"), [((2,), None), ((2, 1), (1, 2))])
def test_torchaudios_mfcc_floors_the_channels_of_a_clip_together(monkeypatch, shape, axes):
    ours, theirs = compat_module("torchaudio.transforms", monkeypatch), stand_ins.transforms
    sizes = {"n_fft": 400, "win_length": 400, "hop_length": 160, "pad": 0, "power": 2}
    choices = {"center": True, "pad_mode": "reflect", "onesided": True, "normalized": False}
    mel = theirs.MelSpectrogram(
        spectrogram=theirs.Spectrogram(window=tensor(HANN), **sizes, **choices),
        mel_scale=theirs.MelScale(fb=tensor(slaney_filters(20, 400).T)),
    )
    mfcc = ours.MFCC(
        MelSpectrogram=mel,
        amplitude_to_DB=theirs.AmplitudeToDB(multiplier=10, db_multiplier=0, amin=1e-10, top_db=60),
        dct_mat=tensor(dct(9, 20).T),
        log_mels=False,
    )
    got = mfcc.forward(tensor(np.reshape([FADING, FADING / 100], (*shape, -1))))
    assert_near(got, (dct(9, 20) @ floored_decibels("reflect", 60, axes)).reshape(*shape, 9, -1))
    mel.spectrogram.normalized = True
    got = ours.Spectrogram.forward(mel.spectrogram, tensor(AUDIO))
    assert_near(got, powers(np.pad(AUDIO, 200, "reflect"), HANN, 400).T / (HANN @ HANN), 1e-6)


@pytest.mark.parametrize("eps", [1e-9, 1e-3])
def test_hifigans_mel(eps):
    spectra = powers(np.pad(FADING, 176, "reflect"), np.pad(HANN, 56))
    wanted = np.log(np.maximum(slaney_filters(20, 512) @ np.sqrt(spectra + eps).T, 1e-5))
    got = hifigan.mel_spectrogram(FADING[None], 512, 20, 16000, 160, 400, 0, None, eps=eps)
    assert_near(got, wanted[None])
    assert got.shape[-1] == len(FADING) // 160


@pytest.mark.parametrize("within_frames", [True, False])
def test_gemmas_two_kinds_of_preemphasis(within_frames):
    filters = slaney_filters(20, 512)
    sizes = {"hop_length": 160, "frame_length": 400, "fft_length": 512, "input_scale_factor": 2}
    extractor = SimpleNamespace(
        **sizes,
        **dict.fromkeys(("per_bin_mean", "per_bin_stddev")),
        window=HANN,
        mel_filters=filters.T,
        mel_floor=1e-9,
        dither=0,
        preemphasis=0.9,
        preemphasis_htk_flavor=within_frames,
    )
    if within_frames:
        spectra = powers(2 * AUDIO[:-1], HANN, preemphasis=0.9)
    else:
        spectra = powers(2 * (AUDIO[1:] - 0.9 * AUDIO[:-1]), HANN)
    got, _ = mel_stages.gemma3n(extractor, AUDIO, np.ones(len(AUDIO)))
    assert_near(got, np.log(spectra**0.5 @ filters.T))


def extractor_with(**settings):
    """It passes for one of transformers' own."""
    settings |= {"hop_length": 160, "sampling_rate": 16000, "padding_side": "right", "dither": 0}
    settings |= {"padding_value": 0, "return_attention_mask": False}
    return type("Extractor", (), settings | {"__module__": "transformers.models.some"})()


@pytest.mark.parametrize("size", [3000, 4100, 9000])
def test_whispers_whole_call_pads_and_floors_each_clip(monkeypatch, size):
    call, filters = (
        compat_module("transformers.whole_calls", monkeypatch).whisper_call,
        slaney_filters(80, 400),
    )
    extractor = extractor_with(n_fft=400, n_samples=size, feature_size=80, mel_filters=filters.T)
    clips = [FADING, AUDIO[:1601] / 50]
    got = call(extractor, clips, sampling_rate=16000, return_attention_mask=True)
    for index, clip in enumerate(clips):
        padded = np.pad(np.pad(clip, (0, size))[:size], 200, "reflect")
        logs = np.log10(np.maximum(filters @ powers(padded, HANN, 400)[:-1].T, 1e-10))
        assert_near(got["input_features"][index], np.maximum(logs, logs.max() - 8) / 4 + 1)
        mask = (np.arange(size) < len(clip))[::160][: size // 160]
        assert got["attention_mask"][index].tolist() == mask.tolist()


def test_phi4_emphasises_each_frame_on_the_int16_scale(monkeypatch):
    stages, filters = compat_module("transformers.mel_stages", monkeypatch), kaldi_filters()
    sizes = {"win_length": 400, "hop_length": 160, "n_fft": 512}
    extractor = SimpleNamespace(**sizes, preemphasis=0.9, mel_filters=filters.T)
    got = stages.phi4(extractor, tensor(AUDIO[None]), np.array([len(AUDIO)]))
    assert_near(
        got, np.log(powers(32768 * AUDIO, np.hamming(400), preemphasis=0.9) @ filters.T)[None]
    )


def test_cohere_emphasises_the_signal_and_standardises_each_band(monkeypatch):
    calls, filters = compat_module("transformers.whole_calls", monkeypatch), slaney_filters(20, 512)
    calls.tensor_if_possible = np.asarray
    extractor = extractor_with(
        n_fft=512,
        win_length=400,
        max_audio_clip_s=35,
        overlap_chunk_second=5,
        preemphasis=0.9,
        mel_filters=tensor(filters),
    )
    got = calls.cohere_asr_call(extractor, AUDIO, sampling_rate=16000)["input_features"]
    emphasised = np.pad(np.convolve(AUDIO, [1, -0.9])[:-1], 200)
    bands = np.log(powers(emphasised, np.hanning(400))[:-1] @ filters.T + 2**-24)
    assert_near(got[0, :-1], (bands - bands.mean(axis=0)) / (bands.std(axis=0, ddof=1) + 1e-5))


def test_a_subband_centroid_is_a_tones_frequency():
    centroids = psf.ssc(np.sin(2 * np.pi * 3000 / 16000 * np.arange(400)), winfunc=np.hanning)
    assert_near(centroids[0, 17:18], np.array([3000]), 10)


def test_librosas_other_mel_scale_and_norm():
    filters = triangles(
        700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 22)), np.arange(201) * 40
    )
    got = librosa.melspectrogram(S=np.eye(201), sr=16000, n_fft=400, n_mels=20, htk=True, norm=1)
    assert_near(got, filters / filters.sum(axis=1, keepdims=True), 1e-6)


def test_kaldi_native_fbanks_periodic_window_and_htk_floor():
    frame = knf.FrameExtractionOptions(dither=0, window_type="hann")
    online = knf.OnlineFbank(knf.FbankOptions(frame, knf.MelBanksOptions(23, htk_mode=True)))
    online.accept_waveform(16000, AUDIO[:400] * 2)
    bands = powers(AUDIO[:400] * 2, HANN, 512, 160, 0.97, True)[0] @ kaldi_filters().T
    assert bands[1:].min() < 1 < bands.max()
    assert_near(online.get_frame(0)[1:], np.log(np.maximum(bands, 1))[1:], 1e-4)


def test_a_batch_shares_openai_whispers_peak(monkeypatch):
    monkeypatch.setattr(whisper, "tensor_if_possible", np.asarray)
    loud, quiet = whisper.log_mel_spectrogram(np.stack([FADING, FADING / 100]))
    assert quiet.min() == pytest.approx(loud.max() - 2)


def test_faster_whispers_filters_end_at_8_khz_whatever_the_rate():
    filters = faster_whisper.FeatureExtractor.get_mel_filters(32000, 800, 80)
    assert np.flatnonzero(filters.max(axis=0) > 1e-9)[-1] == 199  # Bins are 40 Hz apart.
