"""TIMIT: TRAIN/DR1/FCJF0/SA1.WAV, in either case, with the ids of Kaldi's recipe.

SA1.TXT has the first and the last sample before the sentence.
"""

import re

from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

_SENTENCE = re.compile(r"s[aix]\d+", re.IGNORECASE)
_SPEAKER = re.compile(r"[fm][a-z]{3}\d", re.IGNORECASE)
_SAMPLE_NUMBERS = re.compile(r"^\d+\s+\d+\s+")


def _sentence(file: AudioPath) -> str:
    """Some copies add SA1.WAV.wav, the same audio as RIFF."""
    return re.sub(r"(?i)\.wav$", "", file.stem)


def _fits(file: AudioPath) -> bool:
    name, find = _sentence(file), file.folder.find
    is_named = _SENTENCE.fullmatch(name) and _SPEAKER.fullmatch(file.folder.name)
    return bool(is_named or (find(f"{name}.txt") and find(f"{name}.wrd") and find(f"{name}.phn")))


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    name, speaker = _sentence(file), file.folder.name
    path = file.folder.find(f"{name}.txt")
    text = _SAMPLE_NUMBERS.sub("", transcripts.whole(path)) if path else None
    if not _SPEAKER.fullmatch(speaker):
        return [Description(name, "-".join(file.folder.parts) or None, text)]
    return [Description(f"{speaker}_{name}", speaker, text)]


def _originals(audio: list[AudioPath]) -> list[AudioPath]:
    present = {(file.folder.path, file.stem) for file in audio}
    return [
        f for f in audio if f.stem == _sentence(f) or (f.folder.path, _sentence(f)) not in present
    ]


LAYOUT = TreeLayout(_fits, _describe, originals=_originals, notes=(".phn", ".wrd", ".doc", ".txt"))
SOURCE = tree_source("timit", "a TIMIT folder", LAYOUT)
