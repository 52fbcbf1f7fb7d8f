import random

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, OptionError
from support import assert_same_bits, flags, shell
from support.options import random_options, random_vad_options

ENERGIES = [[20], [0], [20], [20], [10], [0], [0], [10]]  # Their mean is 10.


@pytest.mark.parametrize("module", [fastfeat, fastfeat.reference])
@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [1, 0, 1, 1, 0, 0, 0, 0]),  # A frame at the threshold is not loud.
        ({"vad_energy_mean_scale": 0.4}, [1, 0, 1, 1, 1, 0, 0, 1]),
        ({"vad_energy_threshold": 15}, [0] * 8),
        ({"vad_frames_context": 1}, [0, 1, 1, 1, 0, 0, 0, 0]),
        ({"vad_frames_context": 1, "vad_proportion_threshold": 0.5}, [1, 1, 1, 1, 0, 0, 0, 0]),
    ],
)
def test_the_decisions(module, options, wanted):
    assert_same_bits(module.compute_vad(ENERGIES, **options), np.float32(wanted))


@pytest.mark.filterwarnings("ignore:.*mel filters empty")
@pytest.mark.parametrize("seed", range(6))
def test_samples_give_the_decisions_of_their_mfccs(speech, seed):
    rng = random.Random(seed)
    framing, rule = random_options(rng, "spectrogram") | {"dither": 1}, random_vad_options(rng)
    wanted = fastfeat.compute_vad(fastfeat.mfcc(speech, **framing), **rule)
    assert_same_bits(fastfeat.Vad(**framing, **rule)(speech), wanted[:, None])


def test_speech_is_voiced_and_silence_is_not(speech):
    decisions = fastfeat.vad(np.pad(speech, (16000, 0)))[:, 0]
    assert not decisions[:90].any()
    assert decisions[100:].mean() > 0.7


def test_no_frames():
    assert fastfeat.vad(np.zeros(399, np.int16)).shape == (0, 1)
    assert fastfeat.compute_vad(np.zeros((0, 0))).shape == (0,)


@pytest.mark.parametrize(
    ("features", "message"),
    [([[1], [np.nan]], "frame 1 is nan"), (np.zeros((3, 0)), "no columns"), ([1, 2], "matrix")],
)
def test_unusable_features(features, message):
    with pytest.raises(InputError, match=message):
        fastfeat.compute_vad(features)


@pytest.mark.parametrize(
    "name", ["vad_frames_context", "vad_energy_mean_scale", "vad_proportion_threshold"]
)
def test_impossible_options(name):
    with pytest.raises(OptionError, match=name):
        fastfeat.compute_vad(ENERGIES, **{name: -1})


@pytest.mark.oracle
@pytest.mark.parametrize("seed", range(12))
def test_against_live_kaldi(real_speech, seed, here):
    options, features = random_vad_options(random.Random(seed)), fastfeat.mfcc(real_speech)
    with fastfeat.write_table("ark:feats") as archive:
        archive["u"] = features
    # It exits with 1 if no frame is voiced.
    shell(f"compute-vad {' '.join(flags(options))} ark:feats ark:vad || test $? = 1")
    [(_, wanted)] = fastfeat.read_table("ark:vad")
    assert_same_bits(fastfeat.compute_vad(features, **options), wanted)
