"""The numbers are right: against a formula, and against Kaldi."""

import random
from statistics import NormalDist

import numpy as np
import pytest

import fastfeat
from support import DATA, assert_near_kaldi, noise
from support.options import random_options
from support.oracle import kaldi_features
from support.recorded import FEATURES


def mel_powers(samples, fft_size, bands):
    """In float64, sharing nothing with the package: frames, their bands, and the bands' Hz."""
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), 400)[::160]
    frames = frames - frames.mean(axis=1, keepdims=True)
    emphasised = frames - 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    power = abs(np.fft.rfft(emphasised * np.hanning(400) ** 0.85, fft_size)) ** 2
    mels = np.log(1 + np.fft.rfftfreq(fft_size, 1 / 16000) / 700)
    edges = np.linspace(np.log(1 + 20 / 700), mels[-1], bands + 2)
    bank = np.array([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(bands)])
    return frames, power @ bank.T, 700 * np.expm1(edges[1:-1])


def formula(samples, fft_size):
    """Kaldi's default fbank and MFCC."""
    frames, powers, _ = mel_powers(samples, fft_size, 23)
    fbank = np.log(np.maximum(powers, 2.0**-23))
    order = np.arange(13)
    mfcc = fbank @ np.cos(np.outer(np.arange(23) + 0.5, order) * np.pi / 23) * np.sqrt(2 / 23)
    mfcc *= 1 + 11 * np.sin(np.pi * order / 22)
    mfcc[:, 0] = np.log(np.maximum((frames**2).sum(axis=1), 2.0**-23))
    return fbank, mfcc


@pytest.mark.parametrize("fft_size", [512, 400])
def test_against_a_float64_formula(speech, fft_size):
    options = {"dither": 0, "round_to_power_of_two": fft_size == 512}
    fbank, mfcc = formula(speech, fft_size)
    np.testing.assert_allclose(fastfeat.fbank(speech, **options), fbank, rtol=0, atol=1e-3)
    np.testing.assert_allclose(fastfeat.mfcc(speech, **options), mfcc, rtol=0, atol=3e-3)


def plp_formula(samples, bands, order, exponent):
    """The cepstra from C1 on, by a linear solver and FFTs in place of the recursions."""
    _, powers, hertz = mel_powers(samples, 512, bands)
    square = hertz**2
    ear = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
    correlation = np.fft.irfft(np.pad((powers * ear) ** exponent, ((0, 0), (1, 1)), "edge"))
    lags = np.arange(order)
    toeplitz = correlation[:, abs(lags[:, None] - lags)]
    predictor = np.linalg.solve(toeplitz, correlation[:, 1 : order + 1, None])[..., 0]
    inverse_filter = np.fft.rfft(np.insert(-predictor, 0, 1, axis=1), 4096)
    return -2 * np.fft.irfft(np.log(abs(inverse_filter)))[:, 1 : order + 1]


# From an exponent of about 0.5, Kaldi's own rounding is too large for it to be the judge.
@pytest.mark.parametrize(
    ("bands", "order", "exponent", "tolerance"), [(23, 12, 0.33333, 2e-6), (30, 17, 0.5, 5e-5)]
)
def test_plp_against_a_float64_formula(speech, bands, order, exponent, tolerance):
    shape = {"num_mel_bins": bands, "lpc_order": order, "num_ceps": order + 1}
    got = fastfeat.plp(speech, dither=0, cepstral_lifter=0, compress_factor=exponent, **shape)
    assert abs(got[:, 1:] - plp_formula(speech, bands, order, exponent)).mean() < tolerance


@pytest.mark.parametrize(
    ("options", "window"),
    [
        ({"window_type": "hamming"}, np.hamming(400)),
        ({"window_type": "hanning"}, np.hanning(400)),
        ({"window_type": "povey"}, np.hanning(400) ** 0.85),
        ({"window_type": "rectangular"}, np.ones(400)),
        ({"window_type": "sine"}, np.hanning(400) ** 0.5),
        ({"window_type": "blackman"}, np.blackman(400)),
        ({"window_type": "blackman", "blackman_coeff": 0.5}, np.hanning(400)),
    ],
)
def test_each_window_is_numpys(options, window):
    plain = {"dither": 0, "remove_dc_offset": False, "preemphasis_coefficient": 0}
    [got] = fastfeat.spectrogram(np.full(400, 2), return_raw_fft=True, **plain, **options)
    wanted = np.fft.rfft(2 * window, 512)[1:-1].view(float)
    np.testing.assert_allclose(got[2:], wanted, rtol=0, atol=2e-4)


@pytest.mark.parametrize("module", [fastfeat, fastfeat.reference])
@pytest.mark.parametrize("kind", ["fbank", "mfcc", "plp", "spectrogram"])
def test_subtract_mean_centres_each_column(speech, module, kind):
    plain = getattr(module, kind)(speech[:16000]).astype(float)
    got = getattr(module, kind)(speech[:16000], subtract_mean=True)
    np.testing.assert_allclose(got, plain - plain.mean(axis=0), rtol=0, atol=2e-5)


@pytest.mark.parametrize("size", [2, 4, 6, 14, 64, 400, 480, 1102, 2 * 251, 4096])
def test_the_raw_fft_is_numpys(size):
    samples = noise(size)
    plain = {"dither": 0, "remove_dc_offset": False, "preemphasis_coefficient": 0}
    framing = {"frame_length": (size + 0.5) / 16, "round_to_power_of_two": False}
    [got] = fastfeat.spectrogram(
        samples, return_raw_fft=True, window_type="rectangular", **plain, **framing
    )
    bins = np.fft.rfft(samples)
    wanted = np.append(bins[0].real + 1j * bins[-1].real, bins[1:-1]).view(float)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-6 * abs(bins).max())


@pytest.mark.parametrize("name", FEATURES)
def test_against_kaldis_archives(speech, name):
    kind, options = FEATURES[name]
    [(_, wanted)] = fastfeat.read_table(f"ark:{DATA}/kaldi/{name}.ark")
    got = getattr(fastfeat, kind)(speech[1600:8000], sample_rate=16000, dither=0, **options)
    assert_near_kaldi(got, wanted)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:.*mel filters empty")
@pytest.mark.parametrize("seed", range(80))
def test_against_live_kaldi(real_speech, seed, tmp_path):
    rng = random.Random(seed)
    kind, rate = rng.choice(["fbank", "mfcc"]), rng.choice([16000, 16000, 8000, 11025])
    if seed >= 60:
        kind = "plp"
    options = random_options(rng, kind, rate) | {"allow_downsample": True}
    samples = real_speech[rng.randrange(100_000) :][:80_000]
    wanted = kaldi_features(kind, samples, 16000, options, tmp_path)
    assert_near_kaldi(getattr(fastfeat, kind)(samples, 16000, **options), wanted, options)


@pytest.mark.oracle
@pytest.mark.parametrize("raw", [False, True])
def test_the_spectrogram_against_live_kaldi(real_speech, raw, tmp_path):
    options = {"dither": 0, "return_raw_fft": raw}
    wanted = kaldi_features("spectrogram", real_speech[:40_000], 16000, options, tmp_path)
    got = fastfeat.spectrogram(real_speech[:40_000], **options)
    # A single bin can be arbitrarily near zero, where its log is all rounding: compare amplitudes.
    got, wanted = (each if raw else np.exp(each / 2) for each in (got, wanted))
    assert (abs(got - wanted) / abs(wanted).max(axis=1, keepdims=True)).max() < 1e-5


@pytest.mark.oracle
def test_dithered_silence_has_kaldis_statistics(tmp_path):
    silence, options = np.zeros(16000 * 600, np.int16), {"num_mel_bins": 80, "use_energy": True}
    wanted = kaldi_features("fbank", silence, 16000, options, tmp_path)
    got = fastfeat.fbank(silence, **options)
    np.testing.assert_allclose(got.mean(axis=0), wanted.mean(axis=0), rtol=0, atol=0.05)
    np.testing.assert_allclose(got.std(axis=0), wanted.std(axis=0), rtol=0.05)


def test_dither_is_white_gaussian_noise_and_fresh_in_each_frame():
    plain = {"remove_dc_offset": False, "preemphasis_coefficient": 0, "window_type": "rectangular"}
    packed = fastfeat.spectrogram(np.zeros(800_000), dither=2, return_raw_fft=True, **plain)
    bins = packed.astype(float).view(complex)
    samples = (
        np.fft.irfft(np.hstack([bins[:, :1].real, bins[:, 1:], bins[:, :1].imag]))[:, :400] / 2
    )
    assert abs(samples.mean()) < 0.003
    assert samples.var() == pytest.approx(1, abs=0.005)
    assert (samples**4).mean() == pytest.approx(3, abs=0.03)
    for point in np.arange(-4, 4, 0.25):  # 1,021 levels put steps of 0.003 in the distribution.
        assert (samples < point).mean() == pytest.approx(NormalDist().cdf(point), abs=0.005)
    assert abs(np.corrcoef(samples.T) - np.eye(400)).max() < 0.08
    for lag in (0, 160):
        assert abs((samples[1:, : 400 - lag] * samples[:-1, lag:]).mean()) < 0.004
    assert np.log((samples**2).sum(axis=1)).std() == pytest.approx(np.sqrt(2 / 400), rel=0.04)


@pytest.mark.parametrize(("old", "new"), [(44100, 16000), (8000, 16000), (16001, 16000)])
def test_resampling_keeps_a_tone(old, new):
    tone = lambda rate, size: np.sin(2 * np.pi * 440 * np.arange(size) / rate)  # noqa: E731
    got = fastfeat.resample(tone(old, 4 * old), old, new)
    assert (got.dtype, len(got)) == (np.float32, 4 * new)
    np.testing.assert_allclose(got[100:-100], tone(new, 4 * new)[100:-100], atol=2e-3)
