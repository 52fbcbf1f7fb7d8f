"""The loop that extraction, alignment and training share."""

import os

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.corpus import decode
from fastfeat.corpus.decode import Access, Failures, map_excerpts
from fastfeat.corpus.feature_store import store_features
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.shards import batches
from fastfeat.io.audio import formats
from fastfeat.io.audio.segments import Segment
from support import assert_same_bits, noise
from support.corpora import put


def read_all(utterances):
    failures = Failures()
    found = map_excerpts(lambda each: each.mono().samples, utterances, Access.here(), failures)
    return {utterance.key: samples for utterance, samples in found}, failures.causes


@pytest.mark.filterwarnings("ignore:a.wav is shorter")
def test_a_cut_file_fails_where_words_may_be_missing(here):
    put({"a.wav": 0})
    os.truncate("a.wav", 12000)
    found, failed = read_all(
        [
            Utterance("typed", "a.wav", None, "words"),
            Utterance("untyped", "a.wav", None),
            Utterance("before", "a.wav", None, "words", Segment("a", 0, 0.2, None)),
            Utterance("across", "a.wav", None, "words", Segment("a", 0.2, 0.5, None)),
        ]
    )
    assert (set(found), set(failed)) == ({"untyped", "before"}, {"typed", "across"})
    assert "a.wav is cut short at 0.37 s" in failed["typed"]


def test_channels_are_mixed_without_cancelling_unless_a_segment_names_one(here):
    samples = noise(8000)
    soundfile.write("a.wav", np.stack([samples, -samples], axis=1), 16000)
    right = Utterance("right", "a.wav", None, segment=Segment("a", 0, -1, 1))
    found, _ = read_all([Utterance("both", "a.wav", None), right])
    np.testing.assert_array_equal(np.abs(found["both"]), np.abs(samples))
    np.testing.assert_array_equal(found["right"], -samples)


def test_an_unexpected_exception_of_a_decoder_fails_that_item_alone(here, monkeypatch):
    put({"a.wav": 0, "b.wav": 1})
    real = formats.open_decoder

    def open_decoder(window, name):
        if name == "a.wav":
            raise TypeError("unexpected keyword")
        return real(window, name)

    monkeypatch.setattr(formats, "open_decoder", open_decoder)
    found, failed = read_all([Utterance(key, f"{key}.wav", None) for key in "ab"])
    assert list(found) == ["b"]
    assert failed["a"].startswith("a.wav: The decoder failed: TypeError")


def test_the_store_decodes_a_recording_once_for_all_its_speakers(here, monkeypatch):
    put({"a.wav": 0})
    opened, real = [], decode.open_recording
    monkeypatch.setattr(decode, "open_recording", lambda *a: opened.append(a) or real(*a))
    utterances = [
        Utterance(f"s{n}", "a.wav", f"s{n}", segment=Segment("a", n / 8, (n + 1) / 8, None))
        for n in range(4)
    ]
    store = store_features(
        lambda each: (fastfeat.mfcc(each.mono(), dither=0), each.first),
        [*utterances, Utterance("gone", "gone.wav", None)],
        here,
        Runner(1, None, None),
        Access.here(),
    )
    assert (len(opened), list(store.failed)) == (2, ["gone"])
    stored = store.stored["s2"]
    assert (stored.info, stored.seconds, stored.recording_seconds) == (4000, 0.125, 0.5)
    samples = fastfeat.read_audio("a.wav").samples[4000:6000]
    assert_same_bits(stored.load(), fastfeat.mfcc(samples, dither=0))


def test_a_batch_ends_when_it_is_heavy_enough():
    assert list(batches([1, 2, 5, 1], 3, weight=float)) == [[1, 2], [5], [1]]
