"""An audio file or a tree of them, with a transcript beside each."""

import os
from pathlib import Path

from fastfeat._base.errors import FastfeatError, OptionError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import walking
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import TREE_OPTIONS, SourceOptions
from fastfeat.corpus.sources.tree_layout import read_tree
from fastfeat.io.audio.probe import probe


def _is_audio_file(path: Path) -> bool:
    if walking.is_audio_name(path.name):
        return True
    try:
        probe(path, decode=False)
    except FastfeatError:
        return False
    return True


def _recognises(given: CorpusPath) -> bool:
    return bool(given.tree.audio) if given.is_folder else _is_audio_file(given.path)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    if given.is_folder:
        if options.transcript:
            raise OptionError(f"`transcript` is for a single audio file, not for {given.path}.")
        return read_tree(given.tree, options, for_kaldi=given.for_kaldi)
    folder, name = os.path.split(os.path.abspath(given.path))
    file = walking.AudioPath(walking.lone_folder(folder), *os.path.splitext(name))
    return read_tree(walking.FolderTree(audio=[file]), options, for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="folder",
    description="an audio file, or a folder of them",
    recognises=_recognises,
    read=_read,
    options=(*TREE_OPTIONS, "transcript"),
)
