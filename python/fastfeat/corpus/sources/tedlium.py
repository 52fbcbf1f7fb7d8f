"""TED-LIUM, and other recordings with NIST's STM: sph/TALK.sph, with stm/TALK.stm.

A line is FILE CHANNEL SPEAKER START END <LABELS> TEXT. Release 3 has its training talks in data,
links to them in legacy/train, and another division of them in speaker-adaptation.
"""

import re
from pathlib import Path

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat._base.locations import Url, name_of
from fastfeat._base.textfile import fields
from fastfeat.corpus.sources import splits
from fastfeat.corpus.sources.rows import Span, known_speaker
from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath
from fastfeat.io.audio.probe import probe

_NOT_SPEECH = "ignore_time_segment_in_scoring"
_LABELS = re.compile(r"^<([^\s,>]*,[^\s>]*|o|O|NA)>")
# Pauses, the number of a word's pronunciation, and the segment's own id at the end.
_NOT_WORDS = re.compile(r"<sil>|(?<=\S)\(\d\)|\([^\s(]{1,200}-[\d.]{1,9}-\d[^\s(]{0,99}\)\s*$")
_CHANNELS = {"1": 0, "A": 0, "2": 1, "B": 1}


def _stm(file: AudioPath) -> str | None:
    path = locations.join(locations.beside(file.folder.path, "stm"), f"{file.stem}.stm")
    in_own_folder = file.folder.name in ("sph", "wav") and locations.is_file(path)
    return file.folder.find(f"{file.stem}.stm") or (path if in_own_folder else None)


def _segment(line: str, talk: str, is_stereo: bool) -> Description | None:
    _, channel, speaker, first, last, *rest = fields(line, 5)
    text = _NOT_WORDS.sub("", _LABELS.sub("", "".join(rest))).strip()
    if text.lower() == _NOT_SPEECH or speaker == "inter_segment_gap":
        return None
    span = Span(float(first), float(last), _CHANNELS.get(channel) if is_stereo else None)
    if not 0 <= span.start < span.end < 1e9:
        raise ValueError
    side = "" if span.channel is None else f"-{channel}"
    name = f"{talk}{side}-{span.start * 100:07.0f}-{span.end * 100:07.0f}"
    return Description(name, known_speaker(speaker), text, span)


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    path = _stm(file)
    assert path
    audio = file.path if isinstance(file.path, Url) else Path(file.path)
    is_stereo, found = probe(audio, decode=False).channels > 1, []
    lines = [each for each in transcripts.numbered_lines(path) if not each[1].startswith(";;")]
    is_shared = len({fields(line, 1)[0] for _, line in lines}) > 1
    for number, line in lines:
        try:
            if is_shared and (named := fields(line, 1)[0]) not in (file.stem, name_of(file.path)):
                transcripts.fail(f"{path}:{number}", f"It is of {named}, not of {file.stem}.")
            elif each := _segment(line, file.stem, is_stereo):
                found.append(each)
        except ValueError:
            cause = "The line must be FILE CHANNEL SPEAKER START END TEXT, with END after START."
            transcripts.fail(f"{path}:{number}", cause)
    if not found:
        raise InputError(f"{path} has no segment of speech.")
    return found


def _split_of(file: AudioPath) -> str | None:
    is_training = file.folder.parts[-2:-1] == ("data",)
    return splits.in_folders(file.folder.parts) or ("train" if is_training else None)


def _originals(audio: list[AudioPath]) -> list[AudioPath]:
    usual = [file for file in audio if "speaker-adaptation" not in file.folder.parts] or audio
    in_legacy = {file.stem for file in usual if "legacy" in file.folder.parts}
    return [f for f in usual if f.stem not in in_legacy or "legacy" in f.folder.parts]


LAYOUT = TreeLayout(
    lambda file: bool(_stm(file)),
    _describe,
    originals=_originals,
    split_of=_split_of,
    notes=(".stm", ".dic", ".glm"),
)
SOURCE = tree_source("tedlium", "a TED-LIUM folder, or recordings with STM files", LAYOUT)
