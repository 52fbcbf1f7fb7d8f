"""A list of audio files, one a line. They are named as in the folder that holds them all."""

import os
from pathlib import Path

from fastfeat._base.errors import FastfeatError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import librispeech, libritts, manifests, mls, voxceleb, walking
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import file_entry
from fastfeat.corpus.sources.settings import TREE_OPTIONS, SourceOptions
from fastfeat.corpus.sources.tree_layout import read_tree

_LAYOUTS = (librispeech.LAYOUT, libritts.LAYOUT, mls.LAYOUT, voxceleb.LAYOUT)


def _recognises(given: CorpusPath) -> bool:
    def is_path(line: str) -> bool:
        name = line.strip()
        if os.path.isfile(Finder.beside(given.path).path_of(name)):
            return True
        return walking.is_audio_name(name) and len(name.split()) == 1 and "," not in name

    return mostly(given.first_lines, is_path)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    listed, finder = walking.FolderTree(), Finder.beside(given.path)
    paths = {}
    for line in manifests.lines(given.path):
        place = f"{given.path}:{line.number}"
        try:
            path = os.path.abspath(file_entry(finder.path_of(line.text.strip())))
        except FastfeatError as error:
            listed.unreadable[place] = str(error)
            continue
        if os.path.isfile(path):
            paths[place] = path
        else:
            listed.unreadable[place] = f"There is no file {path}."
    homes = set(map(os.path.dirname, paths.values()))
    top = os.path.commonpath(list(homes)) if homes else ""
    folders = {home: walking.lone_folder(home, Path(home).relative_to(top).parts) for home in homes}
    for place, path in paths.items():
        home, name = os.path.split(path)
        stem, suffix = os.path.splitext(name)
        listed.audio.append(walking.AudioPath(folders[home], stem, suffix, place))
    layout = next((each for each in _LAYOUTS if each.suits(listed.audio)), None)
    return read_tree(listed, options, layout, for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="path_list",
    description="a list of audio files, one a line",
    recognises=_recognises,
    read=_read,
    options=TREE_OPTIONS,
)
