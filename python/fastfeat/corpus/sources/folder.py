"""Audio files with a transcript beside each: one, a tree of them, or a list."""

import os
from pathlib import Path

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, OptionError
from fastfeat._base.locations import Url
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import (
    aishell,
    kaldi,
    librispeech,
    libritts,
    mls,
    tedlium,
    thchs,
    timit,
    vctk,
    voxceleb,
    walking,
)
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.rows import CorpusBuilder, file_entry
from fastfeat.corpus.sources.settings import TREE_OPTIONS, SourceOptions
from fastfeat.corpus.sources.tree_layout import read_tree
from fastfeat.io.audio.probe import probe

_MODULES = (librispeech, libritts, mls, voxceleb, aishell, thchs, timit, vctk, tedlium)


def _read_files(paths: dict[str, str], options: SourceOptions, builder: CorpusBuilder) -> Corpus:
    """Each by its place. They are named as in the folder that holds them all."""
    homes = locations.parts_below(map(locations.parent, paths.values()))
    folders = {home: walking.lone_folder(home, parts) for home, parts in homes.items()}
    listed = walking.FolderTree(is_listed=True)
    for place, path in paths.items():
        stem, suffix = os.path.splitext(locations.name_of(path))
        listed.audio.append(
            walking.AudioPath(folders[locations.parent(path)], stem, suffix, path, place)
        )
    layout = next((each.LAYOUT for each in _MODULES if each.LAYOUT.suits(listed.audio)), None)
    return read_tree(listed, options, builder, layout)


def _is_list(given: CorpusPath) -> bool:
    def is_path(line: str) -> bool:
        name = line.strip()
        is_named_so = walking.is_audio_name(name) or locations.is_url(name)
        if is_named_so and len(name.split()) == 1 and "," not in name:
            return True
        may_be_here = not (locations.is_url(name) or isinstance(given.path, Url))
        return may_be_here and os.path.isfile(given.finder(SourceOptions()).path_of(name))

    return bool(given.listed) or mostly(given.first_lines, is_path)


def _read_list(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, finder, paths = given.builder(options), given.finder(options), {}
    for number, line in given.lines():
        place = line if given.listed else f"{given.path}:{number}"
        with builder.failing_alone(place):
            path = locations.absolute(
                file_entry(finder.path_of(line if given.listed else line.strip()))
            )
            if isinstance(path, Url) or os.path.isfile(path):
                paths[place] = path
            else:
                builder.fail(place, f"There is no file {path}.")
    return _read_files(paths, options, builder)


def _is_audio_file(given: CorpusPath) -> bool:
    if walking.is_audio_name(given.path):
        return True
    try:
        probe(given.path if isinstance(given.path, Url) else Path(given.path), decode=False)
    except FastfeatError:
        return False
    return True


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    if not given.is_folder:
        return _read_files({"": locations.absolute(given.path)}, options, given.builder(options))
    if options.transcript:
        raise OptionError(f"`transcript` is for a single audio file, not for {given.path}.")
    return read_tree(given.tree, options, given.builder(options))


SOURCES = (
    Source("path_list", "a list of audio files, one a line", _is_list, _read_list, TREE_OPTIONS),
    Source("wav_scp", "a wav.scp", kaldi.is_wav_scp, kaldi.read_wav_scp),
    Source(
        name="folder",
        description="an audio file, or a folder of them",
        recognises=lambda given: (
            bool(given.tree.audio) if given.is_folder else _is_audio_file(given)
        ),
        read=_read,
        options=(*TREE_OPTIONS, "transcript"),
    ),
)
