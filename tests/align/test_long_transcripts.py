"""One plain transcript for a long recording, and several voices under one name."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.align.engine import sentences
from fastfeat.align.engine.long.levelling import levelled, near_speech
from fastfeat.align.models.acoustic_model import read_acoustic_model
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
    with pytest.warns(fastfeat.FastfeatWarning) as said:
        fastfeat.align_corpus("long", "words.dict", "model.zip", "out", nj=1)
    assert "left blank: a.wav at 6." in str(said[0].message)
    assert 'left out: a.wav "know know' in str(said[1].message)
    assert {"untyped", "unsaid"} <= {line.split("\t")[5] for line in lines("out/doubts.tsv")}


@pytest.mark.parametrize("dither", [0, 0.5])
def test_padding_with_digital_silence_does_not_move_the_words(aligner, dither):
    samples, text = sentence("f2/01")
    padding = np.random.default_rng(0).normal(0, dither, 3 * 8000).round()
    plain = np.array([word[1:] for word in aligner(samples, text).words])
    padded = aligner(np.concatenate([padding, samples, padding]), text)
    assert abs(np.array([word[1:] for word in padded.words]) - 3 - plain).max() < 0.035


def test_long_pauses_around_a_sentence_do_not_move_its_words(aligner):
    samples, text = sentence("f2/01")
    pause = np.resize(samples[:800], 5 * 8000)
    plain = np.array([word[1:] for word in aligner(samples, text).words])
    found = aligner(np.concatenate([pause, samples, pause]), text)
    assert abs(np.array([word[1:] for word in found.words]) - 5 - plain).max() < 0.035


def test_each_voice_of_a_long_recording_is_aligned_as_a_speaker(aligner, monkeypatch):
    audio, texts = zip(*map(sentence, ["f2/01", "f2/03"]), strict=True)
    text, settings = "".join(texts), read_acoustic_model("model.zip").features
    said = settings.compute(fastfeat.Audio(np.concatenate(audio), 8000))
    accent = np.float32([1, -3, 3, -4, 4, 4, -4, 4])
    turns = np.concatenate([said, said + accent] * 11)
    features = np.concatenate([turns, np.tile(said[:5], (60, 1)), turns])
    wanted = np.array([word.start for word in aligner(said, text).words])

    first_voice, shares, with_stats = {frame.tobytes() for frame in said}, [], sentences._with_stats

    def note_the_share_of_the_first_voice(group, cepstra):
        frames = [frame for each in group.values() if each.words for frame in each.features]
        if frames:
            shares.append(np.mean([frame.tobytes() in first_voice for frame in frames]))
        return with_stats(group, cepstra)

    monkeypatch.setattr(sentences, "_with_stats", note_the_share_of_the_first_voice)
    found = fastfeat.Aligner("model.zip", "words.dict", fmllr=True)(features, text * 44)
    assert {round(4 * share) for share in shares[1:]} == {0, 4}
    assert len(found.transition_ids) == len(features)
    for before, after in itertools.pairwise(found.phones):
        assert before.end == after.start
        assert not before.label == after.label == "sil"
    offsets = len(said) / 100 * np.arange(44) + 3 * (np.arange(44) >= 22)
    starts = np.reshape([word.start for word in found.words], (44, -1)) - offsets[:, None]
    assert abs(starts - wanted).max() < 0.035
