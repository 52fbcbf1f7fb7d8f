"""A wav.scp without the rest of a data directory. Each recording is its own speaker."""

import os
import re

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import key_and_rest
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, file_entry
from fastfeat.corpus.sources.settings import SourceOptions


def _names_audio(line: str) -> bool:
    entry = key_and_rest(line)[1]
    return walking.is_audio_name(entry) or bool(re.search(r"(\||\.ark:\d+)$", entry))


def _recognises(given: CorpusPath) -> bool:
    if given.path.suffix == ".scp":
        return bool(given.first_lines)
    return mostly(given.first_lines, _names_audio)


def _located(entry: str, finder: Finder) -> str:
    """As in Kaldi, from the working folder; failing that, from the list's own."""
    if entry.endswith("|") or os.path.exists(entry):
        return entry
    path = finder.path_of(entry)
    return file_entry(path) if os.path.exists(path) else entry


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, finder = CorpusBuilder(), Finder.beside(given.path)
    entries: dict[str, str] = {}
    for line in manifests.lines(given.path):
        place = f"{given.path}:{line.number}"
        key, entry = key_and_rest(line.text)
        with builder.failing_alone(place):
            if not entry or "\0" in entry:
                raise InputError("The line needs an id, and then a file or a command.")
            if key not in entries:
                entries[key] = entry
                builder.add(Row(key, _located(entry, finder), place=place))
            elif entries[key] != entry:
                raise InputError(f"{key} is listed before, with other audio.")
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source("wav_scp", "a wav.scp", recognises=_recognises, read=_read)
