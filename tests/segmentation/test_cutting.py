"""Where a recording is cut, from made-up times."""

import re

import pytest

from fastfeat.align.recordings import AlignedRecording, TimedWord, Turn
from fastfeat.align.results import Interval
from fastfeat.corpus.records import Utterance
from fastfeat.segmentation.cutting import (
    CuttingOptions,
    Sentence,
    cut_recording,
    phone_durations,
)

UTTERANCE = Utterance("book", "book.wav", None)


def turn(script, speaker="ann", time=1.0):
    """A word lasts 0.5 s. A number is a pause, ~ untyped speech, -word unsaid, ?word doubtful."""
    text, words, untyped = "", [], []
    for token in script.split(" "):
        if re.fullmatch(r"[\d.]+", token):
            time += float(token)
        elif token == "~":
            untyped.append((UTTERANCE, Interval("", time, time := time + 1)))
        else:
            typed, is_said = token.lstrip("-?"), token[0] != "-"
            label = re.search(r"\w+", typed)
            times = time, (time := time + 0.5 * is_said), 0.01 if token[0] == "?" else 0.9
            place = len(text) + label.start(), len(text) + label.end()
            words.append(TimedWord(label[0], *times, *place, is_said, typed[0] == "("))
            text += typed + " "
    return Turn(UTTERANCE, speaker, text, 0, len(text), words, []), untyped


def cut(*turns, max_seconds=10):
    aligned = AlignedRecording(None, 99, [each for each, _ in turns], turns[0][1], [])
    return cut_recording(aligned, CuttingOptions(max_seconds, 0.1))


def texts(script, **options):
    pieces = cut(turn(script), **options)
    return [
        each.text if isinstance(each, Sentence) else (each.reason, each.text) for each in pieces
    ]


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("A b, .4 c d. .3 “E f!” .3 G h", ["A b, c d.", "“E f!”", "G h"]),
        ("A b. C d. .3 E f.", ["A b. C d.", "E f."]),
        ("A Mr. .3 Smith b c.", ["A Mr. Smith b c."]),
        ("No. .1 A b c.", ["No. A b c."]),
        ("A b 2 c d.", ["A b", "c d."]),
        ("A b -(laughs) c (aside) d.", ["A b c (aside) d."]),
        ("A b -(laughs). .3 C d -(sic), e.", ["A b.", "C d, e."]),
        ("A b. .3 -C -d. E f.", ["A b.", ("unsaid", "C d."), "E f."]),
        ("A b. .3 ~ .3 E f.", ["A b.", ("untyped", ""), "E f."]),
        ("A b, .2 c ?d. .3 F g.", ["A b,", ("near a fault", "c"), ("doubtful", "d."), "F g."]),
        ("A b, .2 c .3 ~ .3 d.", ["A b,", ("untyped", ""), ("near a fault", "c d.")]),
        ("A b, .3 ~ .3 c d.", ["A b,", ("untyped", ""), "c d."]),
    ],
)  # fmt: skip
def test_sentences_are_cut_in_pauses_and_faults_are_dropped(script, wanted):
    assert texts(script) == wanted


def test_a_sentence_that_is_too_long_is_cut_at_a_clause_or_else_in_a_pause():
    assert texts("A b c, .1 d e .4 f g h.", max_seconds=3.5) == ["A b c,", "d e f g h."]
    assert texts("A b c .2 d e .4 f g h.", max_seconds=3.5) == ["A b c d e", "f g h."]
    assert texts("A b c d e.", max_seconds=2) == [("too long", "A b c d e.")]


def test_a_segment_takes_a_margin_of_at_most_half_of_each_pause():
    first, second = cut(turn("A b. .1 C d."))
    times = [first.start, first.end, second.start, second.end]
    assert times == pytest.approx([0.85, 2.05, 2.05, 3.25])
    assert (first.confidence, first.words) == (0.9, 2)


def test_speakers_stay_apart_and_their_overlap_is_dropped():
    pieces = cut(turn("A b. .5 C d."), turn("E f. .5 G h.", "ben", time=2.9))
    kept = [(each.turn.speaker, each.text) for each in pieces if isinstance(each, Sentence)]
    assert kept == [("ann", "A b."), ("ben", "G h.")]
    assert "overlapped" in {getattr(each, "reason", "") for each in pieces}


@pytest.mark.parametrize(
    ("frames", "hop", "wanted"),
    [
        (10, 0.1, [("sil", 1), ("a", 3), ("b", 1), ("sil", 2), ("c", 2), ("sil", 1)]),
        (3, 1 / 3, [("a", 1), ("b", 1), ("c", 1)]),
        (2, 0.5, [("a", 0), ("b", 1), ("c", 1)]),
    ],
)
def test_durations_add_up_to_the_frames(frames, hop, wanted):
    phones = [Interval("a", 5.1, 5.41), Interval("b", 5.41, 5.44), Interval("c", 5.7, 5.9)]
    assert list(zip(*phone_durations(phones, 5, frames, hop, "sil"), strict=True)) == wanted
