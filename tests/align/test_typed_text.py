"""A transcript's labels, times and spelling, from the file to each output."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat.align import with_dictionary
from fastfeat.corpus.sources.transcripts.lines import parse_plain
from fastfeat.lexicon.dictionary import Pronunciation
from fastfeat.lexicon.g2p import G2p
from fastfeat.lexicon.vocabulary import Vocabulary
from support import cli, lines
from support.mfa_models import DICTIONARY, labels, model_files, read_tiers, set_up, write_zip

TEXT = "[00:00] Mary: So, so — no; so SIN.\n\nJohn:\n“Oh yen yes!”\nMary: Sin, yes.\n"


@pytest.fixture(autouse=True)
def _talk(here):
    set_up(here)
    clips = [fastfeat.read_audio(f"corpus/{n}.flac").samples for n in ("f2/01", "m1/00", "f2/03")]
    soundfile.write("talk.wav", np.concatenate(clips), 8000)
    Path("talk.txt").write_text(TEXT, "utf-8")


def align(out, **options):
    return fastfeat.align_corpus("talk.wav", "words.dict", "model.zip", out, nj=1, **options)


def test_labels_become_speakers_whose_lines_are_a_tier():
    align("a.TextGrid", extra_tiers="utterances")
    found = read_tiers("a.TextGrid")
    assert list(found)[::3] == ["Mary - words", "John - words"]
    assert labels(found["Mary - words"]) == "so so no so sin sin yes"
    assert labels(found["John - phones"]).startswith("ow y")
    first, *_, last = found["John - words"]
    assert found["John - utterances"] == [(first[0], last[1], "“Oh yen yes!”")]
    assert labels(found["Mary - utterances"]) == "So, so — no; so SIN. Sin, yes."


def test_json_has_each_word_as_typed_and_its_place():
    align("a.json")
    found = json.loads(Path("a.json").read_text("utf-8"))
    assert found["transcripts"] == [TEXT]
    typed = [TEXT[slice(*word["offsets"])] for word in found["words"]]
    assert typed == [word["typed"] for word in found["words"]]
    assert " ".join(typed) == "So so no so SIN Oh yen yes Sin yes"
    entries = [[w["start"], w["end"], w["word"]] for w in found["words"] if w["speaker"] == "John"]
    assert entries == found["tiers"]["John - words"]["entries"]


def test_late_subtitles_get_the_times_of_the_audio(monkeypatch):
    align("a.srt")
    wanted = Path("a.srt").read_text("utf-8")
    assert wanted.splitlines()[2::4] == ["So, so — no; so SIN.", "“Oh yen yes!”", "Sin, yes."]
    Path("late.srt").write_text(wanted.replace("00:00:0", "00:00:1"), "utf-8")
    hints, sentence = [], with_dictionary.Sentence
    monkeypatch.setattr(with_dictionary, "Sentence", lambda *a: hints.extend(a[3]) or sentence(*a))
    align("b.srt", transcript="late.srt")
    assert Path("b.srt").read_text("utf-8") == wanted
    assert [(word, int(seconds)) for word, seconds in hints] == [(0, 10), (5, 11), (8, 13)]


def test_guessed_pronunciations_are_a_dictionary_to_correct():
    Path("talk.txt").write_text("so so no so sin oh yen yes sin yess")
    said = cli("align", "talk.wav", "words.dict", "model.zip", "out").stderr
    assert "out/guessed.dict" in said
    [entry] = lines("out/guessed.dict")
    assert labels(read_tiers("out/talk.TextGrid")["phones"]).endswith(entry.removeprefix("yess\t"))
    Path("out/guessed.dict").write_text("yess y ih s\n")
    assert not align("out", extra_dictionaries=["out/guessed.dict"]).unknown_words
    assert labels(read_tiers("out/talk.TextGrid")["phones"]).endswith("y ih s")
    assert lines("out/guessed.dict") == ["yess y ih s"]


def test_numbers_are_read_in_the_language_that_is_named():
    Path("more.dict").write_text("uno n ow\none s ow\n")
    Path("talk.txt").write_text("so so 1 so sin oh yen yes sin yes")
    for language in ("es", "en"):
        align("a.TextGrid", language=language, extra_dictionaries=["more.dict"])
        phones = labels(read_tiers("a.TextGrid")["phones"])
        assert phones.startswith("s ow s ow n ow") == (language == "es")


def test_words_tsv_lists_every_word():
    align("out")
    rows = list(csv.DictReader(lines("out/words.tsv"), delimiter="\t"))
    assert list(rows[0]) == ["file", "word", "start", "end", "confidence"]
    found = read_tiers("out/talk.TextGrid")
    words = sorted(found["Mary - words"] + found["John - words"])
    assert [(float(row["start"]), row["word"]) for row in rows] == [(a, w) for a, _, w in words]
    assert {row["file"] for row in rows} == {"talk.wav"}


def test_a_words_confidence_is_the_same_in_every_output():
    Path("talk.txt").write_text("so so no so sin oh yen yes sin yes")
    for form in ("textgrid", "json", "ctm"):
        align("out", output_format=form, extra_tiers=["confidence"])
    wanted = [float(line.split()[4]) for line in lines("out/words.tsv")[1:]]
    assert 0 < min(wanted) < max(wanted) <= 1
    stored = json.loads(Path("out/talk.json").read_text())
    assert [word["confidence"] for word in stored["words"]] == wanted
    assert [float(line.split()[5]) for line in lines("out/words.ctm")] == wanted
    tier = [float(label) for _, _, label in read_tiers("out/talk.TextGrid")["confidence"]]
    assert tier == pytest.approx(wanted, abs=0.006)


def test_an_interval_is_a_tuple_of_three_that_keeps_its_confidence():
    word = fastfeat.Aligner("model.zip", "words.dict")("corpus/m1/02.flac", "yen no").words[0]
    label, start, end = word
    assert word == (label, start, end)
    for copy in (pickle.loads(pickle.dumps(word)), word._replace(start=0)):
        assert 0 < copy.confidence == word.confidence


@pytest.mark.parametrize(("label", "speaker"), [("Oh", "Oh"), ("So So", None)])
def test_the_audio_decides_whether_a_lone_label_is_spoken(label, speaker):
    Path("talk.txt").write_text(f"{label}: {'so so ' * bool(speaker)}no so sin oh yen yes sin yes")
    align("a.json")
    words = json.loads(Path("a.json").read_text())["words"]
    assert " ".join(word["word"] for word in words) == "so so no so sin oh yen yes sin yes"
    assert (words[0]["speaker"] == label) == bool(speaker)


def test_the_guess_that_the_audio_chose_is_the_one_written(monkeypatch):
    guesses = [Pronunciation(("n", "ow"), 1.0), Pronunciation(("y", "eh", "s"), 0.5)]
    monkeypatch.setattr(G2p, "guess", lambda *_: guesses)
    Path("talk.txt").write_text("so so no so sin oh yen yess sin yess")
    align("out")
    assert lines("out/guessed.dict") == ["yess\ty eh s"]


def test_numbers_are_read_in_the_models_language():
    write_zip(Path("model.zip"), model_files(language="spanish"))
    Path("words.dict").write_text(DICTIONARY + "uno n ow\none s ow\n")
    Path("talk.txt").write_text("so so 1 so sin oh yen yes sin yes")
    align("a.TextGrid")
    assert labels(read_tiers("a.TextGrid")["phones"]).startswith("s ow s ow n ow")


def test_only_a_doubtful_label_is_optional():
    script = with_dictionary.transcript_words(parse_plain("Dear Ann: no"), Vocabulary(None))
    assert [word.optional for word in script.words] == [True, True, False]


def test_a_short_remark_that_was_not_said_is_not_squeezed_in():
    said = "so so no so sin oh yen yes sin yes"
    Path("talk.txt").write_text(said.replace(" s", " (жд) s"), "utf-8")
    align("a.TextGrid")
    assert labels(read_tiers("a.TextGrid")["words"]) == said
