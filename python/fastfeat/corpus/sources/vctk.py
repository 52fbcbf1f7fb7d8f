"""VCTK: wav48/p225/p225_001.wav, with its text in txt/p225/p225_001.txt.

Release 0.92 has wav48_silence_trimmed/p225/p225_001_mic1.flac, and _mic2 from a second microphone.
"""

import re

from fastfeat._base import locations
from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

_NAME = re.compile(r"(?P<sentence>(?P<speaker>[ps]\d+)_\d{3})(_mic\d)?")


def _fits(file: AudioPath) -> bool:
    return bool((name := _NAME.fullmatch(file.stem)) and name["speaker"] == file.folder.name)


def _texts(file: AudioPath) -> str:
    return locations.beside(locations.parent(file.folder.path), "txt")


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    """The texts of p315 were lost."""
    name = _NAME.fullmatch(file.stem)
    assert name
    path = locations.join(locations.join(_texts(file), name["speaker"]), f"{name['sentence']}.txt")
    text = transcripts.whole(path) if locations.is_file(path) else None
    return [Description(file.stem, name["speaker"], text)]


LAYOUT = TreeLayout(_fits, _describe, tells=lambda file: locations.is_folder(_texts(file)))
SOURCE = tree_source("vctk", "a VCTK folder", LAYOUT)
