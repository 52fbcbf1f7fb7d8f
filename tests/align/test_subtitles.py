"""How a line of timed words is broken into cues."""

import io
import re

import pysubs2
import webvtt

from fastfeat.align.outputs.subtitles import as_srt, as_vtt
from fastfeat.align.recordings import AlignedUtterance, Recording, TimedWord, assemble
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.sources.transcripts.lines import parse_plain


def timed(text, pace=0.3, pauses=(), unsaid=(), pattern=r"\w+"):
    """Each word takes `pace`, and those in `pauses` follow a silence of so many seconds."""
    typed, words, time = parse_plain(text), [], 1.0
    for line in typed.lines:
        for match in re.compile(pattern).finditer(text, line.start, line.end):
            time += dict(pauses).get(match[0], 0)
            said = match[0] not in unsaid
            words.append(TimedWord(match[0], time, time + said * pace, 1, *match.span(), said))
            time += said * pace
    for at in reversed(range(len(words) - 1)):  # One that is not said lasts until the next that is.
        following = words[at + 1]
        if not words[at].said:
            words[at] = words[at]._replace(end=following.start if following.said else following.end)
    found = AlignedUtterance(words, [each[:3] for each in words if each.said], (), None, time + 9)
    recording = Recording("a", "a", "a", [Utterance("a", "a.wav", None, typed=typed)], {})
    return assemble(recording, {"a": found})


def cues(*arguments, **options):
    events = pysubs2.SSAFile.from_string(as_srt(timed(*arguments, **options)), "srt")
    return [(each.start / 1000, each.end / 1000, each.plaintext) for each in events]


def texts(*arguments, **options):
    return [text for _, _, text in cues(*arguments, **options)]


def test_each_sentence_is_a_cue_as_it_was_typed():
    assert cues('"Is Dr. Lee well-known?" ¿Quién lo sabe? (We asked him — twice.)') == [
        (1.0, 2.5, '"Is Dr. Lee well-known?"'),
        (2.5, 3.4, "¿Quién lo sabe?"),
        (3.4, 4.6, "(We asked him — twice.)"),
    ]


def test_a_long_sentence_is_broken_at_its_clauses_into_short_lines():
    text = (
        "When the rain had stopped and the streets were dry again, we walked down to the old "
        "harbour, where the boats lay waiting for the tide."
    )
    assert texts(text) == [
        "When the rain had stopped\nand the streets were dry again,",
        "we walked down to the old harbour,\nwhere the boats lay waiting for the tide.",
    ]


def test_no_cue_is_too_wide_too_long_or_over_a_pause():
    text = " ".join(f"word{n}" for n in range(200))
    for pace in (0.2, 1.3):
        found = cues(text, pace, pauses={"word7": 2})
        assert " ".join(each for _, _, each in found).split() == text.split()
        assert max(end - start for start, end, _ in found) <= 7
        lines = [each.split("\n") for _, _, each in found]
        assert max(map(len, lines)) <= 2
        assert max(len(line) for own in lines for line in own) <= 42
        assert "word7" in [each.split()[0] for _, _, each in found]


def test_text_without_spaces_is_broken_between_its_words():
    text = "今天天气很好" * 9 + "。"
    found = texts(text, 0.2, pattern=r"\w\w")
    assert "".join(found).replace("\n", "") == text
    assert max(len(line) for each in found for line in each.split("\n")) <= 21


def test_a_word_after_a_closing_quotation_mark_has_its_time():
    assert "\u3001\u201d<00:00:01.300>我们" in as_vtt(timed("\u201c你好\u3001\u201d我们"))


def test_a_brief_cue_stays_on_until_the_next():
    found = cues("Yes.\nNo.\nWell.", pauses={"No": 0.1, "Well": 3})
    assert [each[:2] for each in found] == [(1.0, 1.4), (1.4, 2.233), (4.7, 5.533)]


def test_a_swallowed_word_is_shown_but_not_a_sentence_that_was_not_said():
    unsaid = ["the", "Not", "read", "out", "Nor"]
    text = "We saw the sea. Not read out. It was calm.\nNor."
    assert texts(text, unsaid=unsaid) == ["We saw the sea.", "It was calm."]


def test_words_in_a_sentence_are_shown_if_the_recording_has_time_for_them():
    text, unsaid = "We saw, far out beyond them, the sea.", ["far", "out", "beyond"]
    assert texts(text, unsaid=unsaid) == ["We saw,", "them, the sea."]
    assert cues(text, unsaid=unsaid, pauses={"them": 1}) == [(1.0, 3.5, text)]


def test_vtt_has_speakers_and_the_time_of_each_word():
    found = as_vtt(timed("Ann: Tom & I\nBob: went <in>"))
    assert found == (
        "WEBVTT\n\n00:00:01.000 --> 00:00:01.600\n<v Ann>Tom &amp; <00:00:01.300>I\n\n"
        "00:00:01.600 --> 00:00:02.433\n<v Bob>went <00:00:01.900>&lt;in&gt;\n\n"
    )
    assert [each.voice for each in webvtt.from_buffer(io.StringIO(found))] == ["Ann", "Bob"]


def test_typed_text_does_not_become_markup():
    text = "use <b> or --> here"
    assert texts(text)[0].replace("\u2060", "") == text
    assert as_srt(timed(text)).count("-->") == 1
