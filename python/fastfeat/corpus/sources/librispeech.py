"""LibriSpeech: 19/198/19-198-0000.flac, with a line in 19-198.trans.txt beside it."""

from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

LIST_SUFFIX = ".trans.txt"


def speaker_of(name: str) -> str:
    return name.partition("-")[0]


def _chapter_list(file: AudioPath) -> str | None:
    return file.folder.find(file.stem.rpartition("-")[0] + LIST_SUFFIX)


def _fits(file: AudioPath) -> bool:
    """A chapter that has lost its list still has its speaker."""
    chapter = "-".join(file.folder.parts[-2:])
    is_numbered = file.stem.count("-") == 2 and file.stem.replace("-", "").isdecimal()
    return bool(_chapter_list(file)) or (is_numbered and file.stem.startswith(f"{chapter}-"))


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    path = _chapter_list(file)
    text = transcripts.listed(path, file.stem) if path else None
    return [Description(file.stem, speaker_of(file.stem), text)]


LAYOUT = TreeLayout(_fits, _describe, tells=lambda file: bool(_chapter_list(file)))
SOURCE = tree_source("librispeech", "a LibriSpeech folder", layout=LAYOUT)
