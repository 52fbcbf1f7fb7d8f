"""One plain transcript for a long recording, and several voices under one name."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.align.levelling import levelled, near_speech
from support import lines
from support.mfa_models import set_up

SENTENCES = ["f2/01", "f2/03", "m1/00", "m1/02"]


@pytest.fixture
def aligner(here):
    set_up(here)
    return fastfeat.Aligner("model.zip", "words.dict")


def sentence(name):
    return fastfeat.read_audio(f"corpus/{name}.flac").samples, Path(
        f"corpus/{name}.txt"
    ).read_text()


def test_levelling_gives_each_voice_the_same_mean_and_ignores_pauses():
    features = np.zeros((6000, 3), np.float32)
    features[:2000], features[4000:] = [80, 5, 1], [90, -5, 2]
    counted = near_speech(features[:, 0])
    assert np.flatnonzero(~counted)[[0, -1]].tolist() == [2020, 3979]
    result = levelled(features, 2, counted)
    assert result[[100, 5900]] == pytest.approx(np.array([[84.2, 0, 1], [84.2, 0, 2]]), abs=0.1)


def test_a_change_of_channel_and_a_long_pause_do_not_move_the_words(aligner):
    samples, text = sentence("f2/01")
    starts = np.array([word.start for word in aligner(samples, text).words])
    spoken = np.tile(np.resize(samples, 14800), 8)
    pause = np.resize(samples[:800], 60 * 8000)
    quiet = np.concatenate([pause, spoken]) / 12
    found = aligner(np.concatenate([spoken, quiet]), text * 16)
    offsets = 1.85 * np.arange(16) + 60 * (np.arange(16) >= 8)
    errors = np.reshape([word.start for word in found.words], (16, -1)) - offsets[:, None] - starts
    assert abs(errors[[0, 1, 2, 3, 4, 11, 12, 13, 14, 15]]).max() < 0.025


def test_what_only_the_audio_or_the_transcript_has_is_reported(aligner):
    audio, texts = zip(*map(sentence, SENTENCES * 5), strict=True)
    Path("long").mkdir()
    soundfile.write("long/a.wav", np.concatenate(audio), 8000)
    Path("long/a.txt").write_text("".join([*texts[:4], *texts[6:], "know " * 40]))
    with pytest.warns(fastfeat.FastfeatWarning, match="a.wav: .* not heard: know.* no transcript"):
        fastfeat.align_corpus("long", "words.dict", "model.zip", "out", nj=1)
    assert "Speech with no transcript was passed over: 6." in lines("out/doubts.tsv")[1]
