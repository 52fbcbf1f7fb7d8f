"""Each preset gives its toolkit's features, from any scale of samples and from `extract`."""

import pickle

import numpy as np
import pytest

import fastfeat
from support import SAMPLE, assert_same_bits, cli

SPELLED_OUT = {
    "lhotse": {"snip_edges": False, "high_freq": -400, "scale": 2**-15},
    "wenet": {},
    "funasr": {"window_type": "hamming"},
}


@pytest.mark.parametrize("name", SPELLED_OUT)
def test_a_preset_stands_for_its_options(here, speech, name):
    wanted = fastfeat.fbank(speech, num_mel_bins=80, dither=0, **SPELLED_OUT[name])
    assert_same_bits(fastfeat.Fbank(preset=name)(speech), wanted)
    assert_same_bits(fastfeat.fbank(speech / np.float32(32768), preset=name, scale=32768), wanted)
    cli("extract", "--preset", name, SAMPLE, "out")
    assert_same_bits(fastfeat.open_table("scp:out/feats.scp")["speech"], wanted)
    assert fastfeat.Fbank.from_config("out/conf/fbank.conf") == fastfeat.Fbank(preset=name)


def test_given_options_win_even_where_they_are_the_defaults():
    fbank = pickle.loads(pickle.dumps(fastfeat.Fbank(preset="WeNet", dither=1.0)))
    assert (fbank.dither, fbank.num_mel_bins) == (1.0, 80)


def test_a_preset_for_other_features_is_refused():
    with pytest.raises(fastfeat.OptionError, match="is for whisper features, not for fbank"):
        fastfeat.Fbank(preset="whisper")
    with pytest.raises(fastfeat.OptionError, match="Did you mean 'lhotse'"):
        fastfeat.Fbank(preset="lotse")
    with pytest.raises(fastfeat.OptionError, match="does not reach an energy"):
        fastfeat.Mfcc(preset="lhotse", use_energy=True)


def test_whispers_resamples_and_pads_but_never_cuts(here, speech):
    resampled = fastfeat.resample(speech, 24000, 16000)
    wanted = fastfeat.whisper_mel(np.pad(resampled, (0, 480000 - len(resampled))), scale=1)
    whisper = fastfeat.WhisperMel(preset="whisper", pad_to=30)
    assert_same_bits(whisper(speech, sample_rate=24000), wanted)
    assert_same_bits(fastfeat.whisper_mel(speech, pad_to=1), fastfeat.whisper_mel(speech))
    assert_same_bits(fastfeat.reference.whisper_mel(speech, pad_to=30), whisper(speech))
    cli("extract", "--preset=whisper", "--pad-to=30", SAMPLE, "out")
    assert_same_bits(fastfeat.open_table("scp:out/feats.scp")["speech"], whisper(speech))


@pytest.mark.oracle
@pytest.mark.parametrize("kind", ["Fbank", "Mfcc"])
def test_lhotses(speech, kind):
    import lhotse

    floats = speech / np.float32(32768)
    theirs = getattr(lhotse, kind)().extract(floats, 16000)
    np.testing.assert_allclose(getattr(fastfeat, kind)(preset="lhotse")(speech), theirs, atol=5e-3)


@pytest.mark.oracle
@pytest.mark.parametrize(("name", "window"), [("wenet", "povey"), ("funasr", "hamming")])
def test_wenets_and_funasrs(speech, name, window):
    """Both are this call of torchaudio's, in `compute_fbank` and in `WavFrontend.forward`."""
    import torch

    from bench.inputs import torchaudio_kaldi

    samples = torch.from_numpy(speech[None].astype(np.float32))
    theirs = torchaudio_kaldi().fbank(samples, num_mel_bins=80, energy_floor=0, window_type=window)
    np.testing.assert_allclose(fastfeat.fbank(speech, preset=name), theirs, atol=5e-3)


@pytest.mark.oracle
def test_whispers(speech):
    import whisper

    theirs = whisper.log_mel_spectrogram(whisper.pad_or_trim(speech / np.float32(32768)))
    ours = fastfeat.whisper_mel(speech, preset="whisper", pad_to=30)
    np.testing.assert_allclose(ours.T, theirs, atol=1e-4)
