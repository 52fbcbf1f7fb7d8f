"""LibriTTS: 19/198/19_198_000000_000000.wav, with its .normalized.txt beside it.

The chapter's 19_198.trans.tsv has the id, the original text and the normalized text again.
"""

import re

from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath

TEXT_SUFFIX = ".normalized.txt"
_NAME = re.compile(r"\d+_\d+_\d+_\d+")


def _chapter(file: AudioPath) -> str:
    return "_".join(file.stem.split("_")[:2])


def _has_transcript(file: AudioPath) -> bool:
    names = (file.stem + TEXT_SUFFIX, f"{_chapter(file)}.trans.tsv")
    return any(map(file.folder.find, names))


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    folder, chapter = file.folder, _chapter(file)
    copies = (f"{file.stem}.original.txt", f"{chapter}.trans.tsv", f"{chapter}.book.tsv")
    transcripts.files_read.update(filter(None, map(folder.find, copies)))
    text = None
    if path := folder.find(file.stem + TEXT_SUFFIX):
        text = transcripts.whole(path)
    elif path := folder.find(f"{chapter}.trans.tsv"):
        both = transcripts.listed(path, file.stem, wanted_whole=False)
        text = both and both.rpartition("\t")[2]
    return [Description(file.stem, file.stem.partition("_")[0], text)]


LAYOUT = TreeLayout(lambda file: bool(_NAME.fullmatch(file.stem)), _describe, _has_transcript)
SOURCE = tree_source("libritts", "a LibriTTS folder", layout=LAYOUT)
