import random

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, OptionError
from support import DATA, assert_same_bits, flags, noise, shell
from support.options import random_pitch_options, random_processing_options
from support.oracle import kaldi_features
from support.recorded import PITCH, PROCESSED_PITCH

TIMES = np.arange(16000) / 16000
ODD_AUDIO = {
    "silence": np.zeros(8000, np.int16),
    "constant": np.full(8000, 1000, np.int16),
    "noise": noise(16000),
    "clipped": (np.sin(2 * np.pi * 130 * TIMES) * 1e6).clip(-32768, 32767).astype(np.int16),
    "a click at the very end": np.append(noise(3000) // 100, np.int16([30000] * 6)),
    "one frame": noise(400),
}


def recorded(name):
    return dict(fastfeat.read_table(f"ark:{DATA}/kaldi/{name}.ark"))["u"]


def share_near(got, wanted, rtol=0.01, atol=1e-5):
    """Of the frames."""
    assert got.shape == wanted.shape
    return np.isclose(got, wanted, rtol=rtol, atol=atol).all(axis=1).mean()


@pytest.mark.parametrize("name", PITCH)
def test_against_kaldis_archives(speech, name):
    part, options = PITCH[name]
    # Under half a state's width, so that the path must be Kaldi's.
    assert share_near(fastfeat.pitch(speech[part], **options), recorded(name), rtol=5e-4) >= 0.99


@pytest.mark.parametrize("name", PROCESSED_PITCH)
def test_processing_against_kaldis_archives(name):
    options = PROCESSED_PITCH[name] | {"delta_pitch_noise_stddev": 0}
    got = fastfeat.process_pitch(recorded("pitch"), **options)
    np.testing.assert_allclose(got, recorded(name), rtol=0, atol=2e-5)


@pytest.mark.parametrize("hertz", [62, 130, 220, 380])
@pytest.mark.parametrize("rate", [8000, 44100])
def test_the_pitch_of_a_buzz(hertz, rate):
    angles = 2 * np.pi * hertz * np.arange(rate // 2) / rate
    buzz = sum(3000 / k * np.sin(k * angles) for k in range(1, 6))
    nccf, found = fastfeat.pitch(buzz, sample_frequency=rate)[:-2].T
    assert nccf.min() > 0.98
    np.testing.assert_allclose(found, hertz, rtol=0.01)


def test_samples_need_no_particular_scale(speech):
    assert_same_bits(fastfeat.pitch(speech / 32768), fastfeat.pitch(speech))


@pytest.mark.parametrize(
    ("snip_edges", "counts"),
    [
        (True, {0: 0, 396: 0, 397: 1, 556: 1, 557: 2, 16000: 98}),
        (False, {0: 0, 396: 0, 397: 3, 556: 3, 557: 4, 16000: 100}),
    ],
)
def test_the_number_of_frames_is_kaldis(snip_edges, counts):
    raw = fastfeat.Pitch(snip_edges=snip_edges)
    delayed = fastfeat.Pitch(snip_edges=snip_edges, process=True, delay=2)
    for size, count in counts.items():
        assert raw(noise(size)).shape == (raw.num_frames(size), raw.dim) == (count, 2)
        assert delayed(noise(size)).shape == (count + 2 if count else 0, 3)


def test_silence_has_no_correlation_and_the_highest_pitch():
    assert fastfeat.pitch(ODD_AUDIO["silence"]).tolist() == [[0, 400]] * 48
    assert not fastfeat.pitch(ODD_AUDIO["constant"])[1:-3, 0].any()


@pytest.mark.parametrize("name", ODD_AUDIO)
def test_odd_audio_gives_numbers(name):
    features = fastfeat.pitch(ODD_AUDIO[name], process=True, add_raw_log_pitch=True)
    assert len(features)
    assert np.isfinite(features).all()


def test_a_loud_end_revises_the_ballast_of_a_short_clip():
    samples = ODD_AUDIO["a click at the very end"]
    revised, unrevised = (fastfeat.pitch(samples, recompute_frame=n) for n in (500, 0))
    assert (revised != unrevised).any()
    assert_same_bits(revised, fastfeat.reference.pitch(samples))
    assert_same_bits(unrevised, fastfeat.reference.pitch(samples, recompute_frame=0))


def test_the_noise_on_delta_pitch_is_seeded_and_has_kaldis_spread():
    steady = np.tile([0.5, 100], (20000, 1))
    first, again, other = (fastfeat.process_pitch(steady, seed=seed) for seed in (1, 1, 2))
    assert_same_bits(first, again)
    assert_same_bits(first[:, :2], other[:, :2])
    assert abs(np.corrcoef(first[:, 2], other[:, 2])[0, 1]) < 0.03
    assert (first[:, 2].mean(), first[:, 2].std()) == pytest.approx((0, 0.05), abs=0.001)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames_per_chunk": 10}, "online decoder"),
        ({"simulate_first_pass_online": True}, "online decoder"),
        ({"min_f0": 400}, "below `max_f0`"),
        ({"max_f0": 3000}, "at most 1600 Hz"),
        ({"min_f0": 1, "resample_frequency": 16000}, "8192 samples"),
        ({"delta_pitch": 1e-4}, "4096 pitches"),
        ({"delta_pitch": 0}, "delta_pitch"),
        ({"lowpass_cutoff": 2001}, "2000 Hz"),
        ({"lowpass_cutoff": 1, "resample_frequency": 4001}, "weights"),
        ({"resample_frequency": 4000.5}, "whole number"),
        ({"frame_shift": 0.1}, "frame_shift"),
        ({"frame_length": 1e38}, "frame_length"),
        ({"penalty_factor": -1}, "penalty_factor"),
        ({"add_raw_log_pitch": True}, "unless `process`"),
        ({"process": True, "delay": -1}, "delay"),
        ({"process": True, "delta_window": 0}, "delta_window"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(OptionError, match=message):
        fastfeat.Pitch(**options)


def test_processing_needs_a_column():
    off = {"add_pov_feature": False, "add_normalized_log_pitch": False, "add_delta_pitch": False}
    with pytest.raises(OptionError, match="no features"):
        fastfeat.process_pitch([[0, 100]], **off)


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (np.ones((5, 3)), "has 3"),
        (np.ones(2), "matrix"),
        ([[0, 100], [0, 0]], r"Frame 1 is \(0, 0\)"),
        ([[np.nan, 100]], "Frame 0"),
    ],
)
def test_what_is_no_raw_pitch(raw, message):
    with pytest.raises(InputError, match=message):
        fastfeat.process_pitch(raw)


def test_unusable_samples():
    with pytest.raises(InputError, match="Sample 900 is NaN"):
        fastfeat.pitch(np.append(noise(900), np.nan))
    with pytest.raises(InputError, match="overflows"):
        fastfeat.Pitch().batch([noise(900), noise(900) * 1e12], threads=2)
    with pytest.raises(OptionError, match="cannot stream"):
        fastfeat.Pitch().stream()


@pytest.mark.oracle
@pytest.mark.parametrize("seed", range(16))
def test_against_live_kaldi(real_speech, seed, tmp_path):
    rng = random.Random(seed)
    rate = rng.choice([16000, 8000, 22050]) if seed else 16000
    options = random_pitch_options(rng, rate) if seed else {}
    samples = fastfeat.resample(real_speech, 16000, rate).astype(np.int16)
    raw = kaldi_features("kaldi-pitch", samples, rate, options, tmp_path)
    assert share_near(fastfeat.pitch(samples, **options), raw, atol=0) >= 0.99, options

    processing = random_processing_options(rng) if seed else {"delta_pitch_noise_stddev": 0}
    command = f"process-kaldi-pitch-feats {' '.join(flags(processing))} ark:out ark:processed"
    shell(command, cwd=tmp_path)
    [(_, wanted)] = fastfeat.read_table(f"ark:{tmp_path}/processed")
    np.testing.assert_allclose(fastfeat.process_pitch(raw, **processing), wanted, rtol=0, atol=1e-3)
    got = fastfeat.pitch(samples, process=True, **options, **processing)
    assert share_near(got, wanted, rtol=0, atol=1e-3) >= 0.99, options


@pytest.mark.oracle
@pytest.mark.parametrize("name", ODD_AUDIO)
def test_odd_audio_against_live_kaldi(name, tmp_path):
    wanted = kaldi_features("kaldi-pitch", ODD_AUDIO[name], 16000, {}, tmp_path)
    assert share_near(fastfeat.pitch(ODD_AUDIO[name]), wanted) == 1
