"""VoxCeleb 1 and 2: id10001/VIDEO/00001.wav or .m4a, with the ids of Kaldi's recipes."""

import os
import re

from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

_SPEAKER = re.compile(r"id\d{5}")


def _speaker_and_video(file: AudioPath) -> list[str]:
    return file.folder.path.split(os.sep)[-2:]


def _fits(file: AudioPath) -> bool:
    return file.stem.isdecimal() and bool(_SPEAKER.fullmatch(_speaker_and_video(file)[0]))


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    speaker, video = _speaker_and_video(file)
    return [Description(f"{speaker}-{video}-{file.stem}", speaker, None)]


LAYOUT = TreeLayout(_fits, _describe)
SOURCE = tree_source("voxceleb", "a VoxCeleb folder", layout=LAYOUT)
