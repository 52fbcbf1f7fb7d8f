"""AISHELL-1: wav/train/S0002/BAC009S0002W0122.wav, or wav/S0002.tar.gz before it is unpacked.

The text of all is in transcript/aishell_transcript_v0.8.txt, beside wav.
"""

import re

from fastfeat._base import locations
from fastfeat._base.textfile import key_and_rest
from fastfeat.corpus.sources import manifests
from fastfeat.corpus.sources.corpus_path import CorpusPath
from fastfeat.corpus.sources.rows import CorpusBuilder, Row
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_scan import Listed, ShardSet
from fastfeat.corpus.sources.tar_shards import tar_source
from fastfeat.corpus.sources.tree_layout import (
    Description,
    TranscriptReader,
    TreeLayout,
    tree_source,
)
from fastfeat.corpus.sources.walking import AudioPath
from fastfeat.io.packed import TAR_SUFFIXES

_NAME = re.compile(r"BAC\d{3}(?P<speaker>S\d{4})W\d{4}")
_TRANSCRIPT = "transcript/aishell_transcript_v0.8.txt"


def _transcript_above(folder: str) -> str | None:
    for _ in range(4):
        if locations.is_file(path := locations.join(folder, _TRANSCRIPT)):
            return path
        folder = locations.parent(folder)
    return None


def _describe(file: AudioPath, transcripts: TranscriptReader) -> list[Description]:
    """Some hundreds of the recordings have no line."""
    name, path = _NAME.fullmatch(file.stem), transcripts.once(_transcript_above, file.folder.path)
    assert name
    text = transcripts.listed(path, file.stem, wanted_whole=False) if path else None
    return [Description(file.stem, name["speaker"], text)]


def _is_packed(given: CorpusPath) -> bool:
    first = given.shards[0] if given.shards and not given.is_shard_list else ""
    is_named = re.fullmatch(r"S\d{4}\.tar\.gz", locations.name_of(first))
    return bool(is_named and _transcript_above(locations.parent(first)))


def _tars(given: CorpusPath, options: SourceOptions, builder: CorpusBuilder) -> ShardSet:
    paths = given.chosen_shards(TAR_SUFFIXES, options, builder)
    transcript = _transcript_above(locations.parent(paths[0]))
    assert transcript
    by_speaker: dict[str, dict[str, list[Row]]] = {}
    for key, text in (key_and_rest(line.text) for line in manifests.lines(transcript)):
        if name := _NAME.fullmatch(key):
            by_speaker.setdefault(name["speaker"], {})[key] = [Row(key, "", name["speaker"], text)]
    return ShardSet(paths, lambda path: Listed(by_speaker.get(locations.name_of(path)[:5], {})))


LAYOUT = TreeLayout(lambda file: bool(_NAME.fullmatch(file.stem)), _describe)
SOURCES = (
    tree_source("aishell", "an AISHELL-1 folder", LAYOUT),
    tar_source("aishell", "AISHELL-1 with its speakers' archives still packed", _is_packed, _tars),
)
