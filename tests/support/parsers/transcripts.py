import tempfile
from pathlib import Path

from fastfeat._base.textfile import text_of
from fastfeat.corpus.sources.transcripts import elan, subtitles, textgrid, tiers
from fastfeat.corpus.sources.transcripts.lines import parse_cues, parse_plain
from support.textgrids import short_grid

_GRID = short_grid([(0.5, 1.0, "a b")])
_SRT = b"1\n00:00:01,000 --> 00:00:02,000\n<i>ANN: a</i>\nBOB: b\n"
_VTT = b"WEBVTT\n\nNOTE a\n\nid\n00:01.000 --> 00:02.000\n<v Ann>a<00:01.500><c> b</c>\n"
_ELAN = b"""<ANNOTATION_DOCUMENT xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
xsi:noNamespaceSchemaLocation=""><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="5"/>
</TIME_ORDER><TIER TIER_ID="a"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1"
TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts1"><ANNOTATION_VALUE>a b</ANNOTATION_VALUE>
</ALIGNABLE_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""


def _read(reader, data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a")).write_bytes(data)
        return reader(str(path))


def _check(typed):
    places = [place for line in typed.lines for place in (line.start, line.end)]
    assert places == sorted(places)


def plain_transcript(data):
    _check(parse_plain(text_of(data, "a.txt")))


def srt(data):
    _check(parse_cues(_read(subtitles.read_srt, data)))


def vtt(data):
    _check(parse_cues(_read(subtitles.read_vtt, data)))


def eaf(data):
    tiers.speakers_among(_read(lambda path: elan.read_elan(path, "a.wav"), data))


def praat(data):
    tiers.speakers_among(_read(textgrid.read_textgrid, data).tiers)


SEEDS = {
    plain_transcript: [b"[00:01] Ann: a.\nBob  0:03\nb and\nc.\n\nAnn (1:02:03): d"],
    srt: [_SRT],
    vtt: [_VTT],
    eaf: [_ELAN],
    praat: [_GRID.encode(), _GRID.encode("utf-16")],
}

FINDINGS = [(praat, _GRID.replace("\n0\n", f"\n{'9' * 400}\n").encode())]
