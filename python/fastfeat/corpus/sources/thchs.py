"""THCHS-30: data/A11_0.wav, and A11_0.wav.trn, whose three lines are words, pinyin and phones.

train, dev and test hold links to the audio in data, and .trn files that name those in data.
"""

import re

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat.corpus.sources import splits
from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

_POINTER = re.compile(r"\.\./data/[^/\\]+\.trn")


def _transcript(file: AudioPath) -> str | None:
    return file.folder.find(f"{file.stem}{file.suffix}.trn")


def _first_line(path: str, transcripts: TranscriptReader) -> str:
    if not (lines := transcripts.lines(path)):
        raise InputError(f"{path} is empty.")
    return lines[0].strip()


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    path = _transcript(file)
    assert path
    if _POINTER.fullmatch(text := _first_line(path, transcripts)):
        text = _first_line(locations.absolute(locations.beside(path, text)), transcripts)
    speaker, underscore, _ = file.stem.partition("_")
    return [Description(file.stem, speaker if underscore else None, text)]


def _originals(audio: list[AudioPath]) -> list[AudioPath]:
    in_splits = {file.stem for file in audio if splits.in_folders(file.folder.parts)}
    return [f for f in audio if f.stem not in in_splits or splits.in_folders(f.folder.parts)]


LAYOUT = TreeLayout(
    lambda file: bool(_transcript(file)), _describe, originals=_originals, notes=(".trn", ".lm")
)
SOURCE = tree_source("thchs", "a THCHS-30 folder", LAYOUT)
