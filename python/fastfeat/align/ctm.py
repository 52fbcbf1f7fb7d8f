"""CTM files: a name, a channel, a start, a duration and a label on each line."""

from collections.abc import Mapping
from typing import NamedTuple

from fastfeat._base.textfile import fields
from fastfeat.align.aligner import Alignment
from fastfeat.datadir.layout import Table
from fastfeat.io.audio.segments import parse_segment


class Place(NamedTuple):
    """Where an utterance lies in its recording. Places sort as scoring tools want."""

    file: str
    channel: str
    start: float
    recording: str


class Lines(NamedTuple):
    """One utterance's part of each CTM file. The fields are the files' names."""

    words: str
    phones: str
    words_recording: str = ""
    phones_recording: str = ""


def place_of(key: str, tables: Mapping[str, Table]) -> Place:
    recording, start, _, channel = parse_segment(tables["segments"].get(key, ""))
    named = fields(tables.get("reco2file_and_channel", {}).get(recording, ""))
    file, side = named if len(named) == 2 else (recording, str((channel or 0) + 1))
    return Place(file, side, start, recording)


def format_lines(key: str, alignment: Alignment, place: Place | None) -> Lines:
    """The precision and the space after a word are those of Kaldi's get_train_ctm.sh."""
    words = "".join([f"{key} 1 {a:.3f} {b - a:.3f} {word} \n" for word, a, b in alignment.words])
    phones = "".join([f"{key} 1 {a:.3f} {b - a:.3f} {phone}\n" for phone, a, b in alignment.phones])
    if place is None:
        return Lines(words, phones)
    head, offset = f"{place.file} {place.channel}", place.start
    timed = (
        "".join([f"{head} {offset + a:.2f} {b - a:.2f} {label}\n" for label, a, b in tier])
        for tier in (alignment.words, alignment.phones)
    )
    return Lines(words, phones, *timed)
