"""Multilingual LibriSpeech: train/audio/4800/10003/4800_10003_000000.flac, or .opus.

Its text is a line of train/transcripts.txt.
"""

import os
import re

from fastfeat._base import locations
from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

_FOLDER = re.compile(r".*[/\\]audio[/\\](?P<speaker>[^/\\]+)[/\\](?P<book>[^/\\]+)")


def _part_list(file: AudioPath) -> str | None:
    """Where the list would be, if the file is placed and named as in MLS."""
    found = _FOLDER.fullmatch(file.folder.path)
    if found and file.stem.startswith(f"{found['speaker']}_{found['book']}_"):
        return locations.beside(
            locations.parent(locations.parent(file.folder.path)), "transcripts.txt"
        )
    return None


def _fits(file: AudioPath) -> bool:
    path = _part_list(file)
    return path is not None and (isinstance(path, locations.Url) or os.path.isfile(path))


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    has_all_speakers = len(file.folder.parts) >= 2
    text = transcripts.listed(_part_list(file) or "", file.stem, wanted_whole=has_all_speakers)
    return [Description(file.stem, os.path.basename(os.path.dirname(file.folder.path)), text)]


LAYOUT = TreeLayout(_fits, _describe)
SOURCE = tree_source("mls", "an MLS folder", layout=LAYOUT)
