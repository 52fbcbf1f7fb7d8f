"""Aligner with a dictionary."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from support.mfa_models import DICTIONARY, TINY, model_files, set_up, write_zip

AUDIO, TEXT = "corpus/m1/00.flac", "Oh, yen: yes!"


@pytest.fixture
def aligner(here):
    set_up(here)
    return fastfeat.Aligner("model.zip", "words.dict")


def test_audio_in_any_form_gives_the_same_alignment(aligner):
    wanted, audio = aligner.align(AUDIO, TEXT), fastfeat.read_audio(AUDIO)
    assert [word.label for word in wanted.words] == ["oh", "yen", "yes"]
    assert wanted.words[0][1:] == pytest.approx((0.14, 0.35), abs=0.005)
    assert [phone.label for phone in wanted.phones[:3]] == ["sil", "ow", "y"]
    stereo = np.stack([audio.samples, audio.samples])
    for form in (
        Path(AUDIO),
        audio,
        audio.samples,
        audio.samples / 32768,
        stereo,
        stereo.T,
        soundfile.read(AUDIO),
    ):
        assert aligner(form, TEXT).score == pytest.approx(wanted.score)
    assert aligner(audio.samples / 4096, TEXT, scale=4096).score == pytest.approx(wanted.score)
    features = fastfeat.Mfcc.from_config(TINY / "mfcc.conf")(audio)
    assert aligner(features, TEXT.split()).words == wanted.words
    faster = aligner(fastfeat.resample(audio.samples, 8000, 16000), TEXT, sample_rate=16000)
    assert faster.words[2].start == pytest.approx(wanted.words[2].start, abs=0.021)


def test_all_of_an_aligner_pickles(aligner, monkeypatch):
    Path("extra.dict").write_text("yeah y eh\n")
    kaldi = fastfeat.Aligner(
        TINY / "model",
        "words.dict",
        mfcc_config=TINY / "mfcc.conf",
        extra_dictionaries="extra.dict",
    )
    stored, audio = pickle.dumps(kaldi), fastfeat.read_audio(AUDIO)
    monkeypatch.chdir("corpus")
    found = pickle.loads(stored)(audio, "oh yen yeah\u2019s")
    assert found.phones == aligner(audio, TEXT).phones
    assert found.words[2] == aligner(audio, TEXT).words[2]._replace(label="yeah's")


def test_unknown_words_keep_their_spelling(aligner):
    found = aligner(AUDIO, "oh Zork yes")
    assert (found.words[1].label, found.unknown_words) == ("zork", ["zork"])


def test_a_model_with_pitch_aligns(aligner):
    write_zip(Path("pitch.zip"), model_files(pitch_columns=2, features={"use_pitch": True}))
    found = fastfeat.Aligner("pitch.zip", "words.dict")(AUDIO, TEXT)
    assert found.words[:2] == aligner(AUDIO, TEXT).words[:2]


def test_probabilities_weigh_the_path_as_in_chen_et_al(aligner):
    plain = aligner(AUDIO, TEXT)
    labels = [phone.label for phone in plain.phones]
    assert [at for at, label in enumerate(labels) if label == "sil"] == [0, len(labels) - 1]
    weighted = DICTIONARY.replace("oh ow", "oh 0.9 0.4 1.2 3.0 ow")
    Path("weighted.dict").write_text(weighted.replace("yes y", "yes 0.8 0.7 3.0 1.1 y"))
    odds = {"silence_probability": 0.3, "initial_silence_probability": 0.6}
    odds |= {"final_silence_correction": 0.95, "final_non_silence_correction": 0.2}
    write_zip(Path("odds.zip"), model_files(**odds))
    found = fastfeat.Aligner("odds.zip", "weighted.dict")(AUDIO, TEXT)
    assert found.phones == plain.phones
    start, oh, yen, yes, end = 0.6, 1.2 * 0.9 * (1 - 0.4), 1 - 0.3, 1.1 * 0.8 * 0.7, 0.95
    change = math.log(start * oh * yen * yes * end / 0.5**4)
    assert found.score - plain.score == pytest.approx(change, abs=2e-3)


@pytest.mark.parametrize(
    ("audio", "text", "message"),
    [
        (AUDIO, "...", "no words"),
        (AUDIO, "yes " * 99, "too long"),
        (np.zeros(10), "yes", "shorter than one frame"),
        (np.zeros((8000, 3)), "yes", r"\(channels, samples\)"),
        (np.random.default_rng(0).normal(size=8000), "yes", "`scale`"),
    ],
)
def test_what_cannot_be_aligned_raises(aligner, audio, text, message):
    with pytest.raises(fastfeat.InputError, match=message):
        aligner(audio, text)


def test_options_of_the_other_form_are_refused(aligner):
    with pytest.raises(fastfeat.OptionError, match="need a dictionary"):
        fastfeat.Aligner(TINY / "model", TINY / "lang", language="en")
    with pytest.raises(fastfeat.OptionError, match=r"model.zip, first"):
        fastfeat.Aligner("words.dict", "model.zip")
    with pytest.raises(fastfeat.OptionError, match="frame_shift"):
        fastfeat.Aligner("model.zip", "words.dict", frame_shift=20)
    with pytest.raises(fastfeat.InputError, match="pass features"):
        fastfeat.Aligner(TINY / "model", TINY / "lang")(AUDIO, "oh")


def test_a_file_in_place_of_the_model_directory_is_a_file_error():
    with pytest.raises(fastfeat.FileError):
        fastfeat.Aligner(TINY / "model/final.mdl", TINY / "lang")
