"""Transcripts beside audio: plain text, subtitles, and the tiers of Praat and ELAN."""

from pathlib import Path

import numpy as np
import pympi
import pytest
import soundfile

import fastfeat
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from support import lines
from support.textgrids import short_grid, write_grid

SECONDS = 4.0
BOB = [(0.25, 1.75, "Oh yen yes"), (2.5, 3.5, "yen no")]
WORDS = [(0.25, 0.5, "oh"), (0.5, 1.0, "yen"), (1.0, 1.75, "yes")]


@pytest.fixture(autouse=True)
def _talk(here):
    Path("in").mkdir()
    soundfile.write("in/a.wav", np.ones((int(8000 * SECONDS), 2), np.int16), 8000)


def read(path="in", **options):
    return read_corpus(path, SourceOptions(**options), for_kaldi=False)


def said(**options):
    return [(u.segment.start, u.segment.end, u.text) for u in read(**options).utterances]


def speakers(**options):
    return list(dict.fromkeys(each.speaker for each in read(**options).utterances))


def lines_of(text, suffix=".txt"):
    """The speaker, time and speech of each line."""
    Path(f"in/a{suffix}").write_bytes(text.encode())
    [typed] = [each.typed for each in read().utterances]
    return [(each.speaker, each.seconds, typed.text[each.start : each.end]) for each in typed.lines]


def test_a_lab_file_wins_in_every_job():
    for suffix in ("vtt", "srt", "eaf", "TextGrid", "txt", "lab"):
        Path(f"in/a.{suffix}").write_text(suffix)
    fastfeat.extract("in", "out", nj=1, channel=0)
    assert lines("out/text") == ["a lab"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Mary: Hi.\nJohn: Yes.", [("Mary", None, "Hi."), ("John", None, "Yes.")]),
        (
            "\ufeffMary:\tHi.\r\n\r\nJohn:\r\nYes.\r\n",
            [("Mary", None, "Hi."), ("John", None, "Yes.")],
        ),
        ("MARY (laughs): a\nJo:Well no", [("MARY", None, "a"), ("Jo", None, "Well no")]),
        ("Ka:", None),
        ("spk_0: a\nspeaker 1: b", [("spk_0", None, "a"), ("speaker 1", None, "b")]),
        (">> DR. LEE: a\n**Ann B:** b", [("DR. LEE", None, "a"), ("Ann B", None, "b")]),
        ("小明\uff1a你好\n小红\uff1a再见", [("小明", None, "你好"), ("小红", None, "再见")]),
        ("[00:01:02] Mary: Hi.", [("Mary", 62, "Hi.")]),
        ("Mary (1:02): a\nJo: [01:03.5] b", [("Mary", 62, "a"), ("Jo", 63.5, "b")]),
        ("Speaker 1  0:03\na\n\nAnn  0:09\nb", [("Speaker 1", 3, "a"), ("Ann", 9, "b")]),
        ("0:03\nso we\n0:05\nwent", [(None, 3, "so we"), (None, 5, "went")]),
        ("0:03 so we\n0:05 went", [(None, 3, "so we"), (None, 5, "went")]),
        ("[0:01 --> 0:02]  Hi.", [(None, 1, "Hi.")]),
        ("[0.00s -> 4.50s] a\n[4.50s -> 5.00s] b", [(None, 0, "a"), (None, 4.5, "b")]),
        ("00:00:01:12 a\n00:01:05;03 b", [(None, 1, "a"), (None, 65, "b")]),
        ("Ann - 00:01\na\nJo | 00:05\nb", [("Ann", 1, "a"), ("Jo", 5, "b")]),
        ("1\n00:00:01,000 --> 00:00:02,000\n7\n\n", [(None, 1, "7")]),
        ("[Ann] a\n[0:05] <Jo> b", [("Ann", None, "a"), ("Jo", 5, "b")]),
        ("[Music] a\n[Music] b", None),
        ("[Music] a\nb\n[Applause] c\nd", None),
        ("10:30 suits me.", [(None, None, "10:30 suits me.")]),
        ("Al: 10:30 is late\nBo: no", [("Al", None, "10:30 is late"), ("Bo", None, "no")]),
        ("He said: go.\nShe said: no.\nThey went.", None),
        ("ka: ta", None),
        ("John 3:16", None),
        (
            "It was\nlate. We left.\nThe end.",
            [(None, None, "It was\nlate. We left."), (None, None, "The end.")],
        ),
    ],
)
def test_labels_and_stamps_are_not_speech(text, wanted):
    assert lines_of(text) == (wanted or [(None, None, line) for line in text.split("\n")])


def test_a_lone_label_is_left_for_the_audio_to_decide():
    assert lines_of("Warning: mind the gap") == [("Warning", None, "Warning: mind the gap")]
    assert read().utterances[0].typed.lines[0].label_end == len("Warning:")
    assert lines_of("Mary:\nHi.") == [("Mary", None, "Mary:"), (None, None, "Hi.")]


SRT = """\ufeff1\r
00:00:01,000 --> 00:00:02,500\r
{\\an8}<i>Tom &amp; I</i>\r
went in\r
\r
2\r
00:01:03,250 --> 00:01:04,000\r
1984\r
"""
VTT = """WEBVTT - a title

NOTE not spoken

intro
00:01.000 --> 00:02.500 align:start
<v.loud Ann B>Tom &amp; <00:01.500>I</v> <v Bob>went in

2
00:01:03.250 --> 00:01:04.000
1984
"""
ROLLING = """WEBVTT

00:00.000 --> 00:01.000
so<00:00.500><c> we</c>

00:01.000 --> 00:01.010
so we

00:01.010 --> 00:02.000
so we
went<00:01.500><c> in</c>
"""


def test_of_subtitles_only_the_text_is_speech():
    assert lines_of(ROLLING, ".vtt") == [(None, 0, "so we"), (None, 1.01, "went in")]
    wanted = [("Ann B", 1, "Tom & I"), ("Bob", 1, "went in"), (None, 63.25, "1984")]
    assert lines_of(VTT, ".vtt") == wanted
    assert lines_of(SRT, ".srt") == [(None, 1, "Tom & I\nwent in"), (None, 63.25, "1984")]
    [whole] = read().utterances
    assert (whole.text, whole.segment) == ("Tom & I went in 1984", None)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.srt", SRT.replace("00:01:03,250", "63").encode(), "times of 1 of its 2 cues"),
        ("a.srt", b"plain words", "no subtitles"),
        ("a.vtt", SRT.encode(), "does not start with WEBVTT"),
        ("a.eaf", b"<a>", "not an ELAN file"),
        ("a.TextGrid", b"File type", "damaged"),
        ("a.TextGrid", b"\xe9", "not UTF-8"),
        ("a.txt", b"s\xed", "not UTF-8"),
    ],
)
def test_an_unusable_transcript_is_named_with_the_cause(name, content, cause):
    Path("in", name).write_bytes(content)
    with pytest.raises(fastfeat.InputError, match=f"{name}.*{cause}"):
        read()


def test_a_transcript_may_lie_elsewhere():
    Path("other.srt").write_text(SRT)
    assert read("in/a.wav", transcript="other.srt").utterances[0].text.startswith("Tom")
    with pytest.raises(fastfeat.OptionError, match="single audio file"):
        read(transcript="other.srt")


def test_elans_own_tiers_are_speakers_and_others_can_be_chosen():
    document = pympi.Eaf()
    document.add_linked_file("in/a.wav", time_origin=250)
    document.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    document.add_tier("tx@A", part="Ann")
    document.add_tier("en@A", ling="gloss", parent="tx@A")
    document.add_annotation("tx@A", 500, 1500, "oh yen yes")
    document.add_ref_annotation("en@A", "tx@A", 1000, "a translation")
    document.to_file("in/a.eaf")
    with pytest.warns(fastfeat.FastfeatWarning, match="Tiers passed over.*en@A"):
        assert (said(), speakers()) == ([(0.75, 1.75, "oh yen yes")], ["Ann"])
    assert said(tiers="en@A") == [(0.75, 1.75, "a translation")]


@pytest.mark.parametrize("name", ["words", "Headphones", "notes"])
def test_a_tier_of_sentences_is_a_speaker_whatever_its_name(name):
    write_grid("in/a.TextGrid", {"Bob": BOB, name: [(0, 2, "So, so no so sin.")]})
    assert speakers() == ["Bob", name]


def test_other_tiers_are_passed_over_and_named():
    tiers = {"Bob": BOB, "ORT": WORDS, "Ann - words": WORDS[:1], "notes": [(0, 1, "a door")]}
    write_grid("in/a.TextGrid", {**tiers, "Ann": [(1, 2, "yes"), (3, 4, "no")]})
    with pytest.warns(fastfeat.FastfeatWarning, match=r"ORT \(in .*Ann - words .*notes "):
        assert speakers() == ["Bob", "Ann"]
    assert speakers(tiers="ORT, notes") == ["ORT", "notes"]
    assert {each.segment.channel for each in read(tiers="Ann").utterances} == {1}
    with pytest.raises(fastfeat.InputError, match=r"none of the tiers.*It has Bob, ORT"):
        read(tiers="Eve")


def test_an_earlier_result_does_not_hide_the_transcript():
    write_grid("in/a.TextGrid", {"words": WORDS, "utterances": BOB})
    assert lines_of(SRT, ".srt")[0][2].startswith("Tom")


def test_tiers_whose_names_differ_by_a_space_are_two_speakers():
    write_grid("in/a.TextGrid", {"Ann B": BOB, "Ann_B": BOB})
    fastfeat.extract("in", "out", nj=1)
    assert [len(line.split()) for line in lines("out/spk2utt")] == [3, 3]


def test_a_depth_keeps_apart_the_tiers_of_one_name():
    for name in ("ann", "bob"):
        Path("all", name).mkdir(parents=True)
        Path("all", name, "a.wav").symlink_to(Path("in/a.wav").resolve())
        write_grid(f"all/{name}/a.TextGrid", {"utterances": BOB})
    for depth, count in ((None, 1), (0, 2), (1, 2)):
        assert len(speakers(path="all", speaker_depth=depth)) == count


def test_the_start_of_a_name_may_be_the_speaker():
    Path("in/a.wav").rename("in/ann01.wav")
    assert (speakers(), speakers(speaker_characters=3)) == ([None], ["ann"])


@pytest.mark.parametrize(
    ("form", "encoding"),
    [("long_textgrid", "utf-16"), ("long_textgrid", "utf-8-sig"), ("short_textgrid", "utf-8")],
)
def test_a_textgrid_is_read_as_praat_reads_it(form, encoding):
    text, path = 'yés, "item [2]" ! xmin = 3 no', Path("in/a.TextGrid")
    write_grid(path, {"Bob": [(0.125, 1.0, text)]}, form)
    path.write_text(path.read_text().replace("0.125", "6.25e-05"), encoding)
    assert said() == [(6.25e-05, 1.0, text)]


def test_of_a_cut_textgrid_the_rest_is_read():
    Path("in/a.TextGrid").write_text(short_grid(BOB).partition("yen no")[0])
    with pytest.warns(fastfeat.FastfeatWarning, match="cut short: tier Bob stops at 1.75 s"):
        assert said() == BOB[:1]


def test_the_slips_of_scripts_that_write_textgrids_lose_no_utterance():
    intervals = [(0, 0, ""), (0, 1.0000001, "yes"), (1, SECONDS, "no")]
    Path("in/a.TextGrid").write_text(short_grid(intervals))
    assert said() == intervals[1:]


@pytest.mark.parametrize("start", [0.25, 600, -2])
def test_a_part_that_kept_its_times_is_timed_from_the_start_of_its_audio(start):
    intervals = [(start, start + 1, "yes"), (start + 1, start + SECONDS, "no")]
    Path("in/a.TextGrid").write_text(short_grid(intervals, start, start + SECONDS))
    assert said() == [(0, 1, "yes"), (1, SECONDS, "no")]


def test_a_textgrid_of_a_stretch_of_the_audio_keeps_its_times():
    Path("in/a.TextGrid").write_text(short_grid([(1, 2, "yes")], 1, 2))
    assert said() == [(1, 2, "yes")]
    Path("in/a.TextGrid").write_text(short_grid([(-0.5, 2, "yes")], -0.5))
    assert said() == [(0, 2, "yes")]


@pytest.mark.parametrize("names", [("caf\xe9", "cafe\u0301"), ("cafe\u0301", "caf\xe9")])
def test_a_transcript_is_found_however_its_accents_are_stored(names):
    Path("in/a.wav").rename(f"in/{names[0]}.wav")
    Path(f"in/{names[1]}.lab").write_text("yes")
    assert read().utterances[0].text == "yes"
