"""Kaldi's data directory, and a wav.scp without the rest of one."""

import contextlib
import gc
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.locations import Url
from fastfeat._base.textfile import key_and_rest
from fastfeat.corpus.records import Corpus, Packed, Utterance
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.entries import Entries, is_plain
from fastfeat.corpus.sources.manifests import STOPS_THE_JOB, Finder
from fastfeat.corpus.sources.rows import Row, file_entry
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout, utterance_columns
from fastfeat.datadir.output import derived_lists
from fastfeat.datadir.utterance_columns import Listing
from fastfeat.io.audio.segments import parse_segment
from fastfeat.io.streams import pipes_allowed


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Searching a million new records for garbage would take longer than making them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _corpus_of(listed: Listing, wav_scp: str, entries: Entries, has_speakers: bool) -> Corpus:
    corpus = Corpus([], dict(listed.unusable), listed.remarks, listed.others)
    speakers = listed.speakers if has_speakers else [None] * len(listed.keys)
    warped, lines = listed.has_warps, cast(list[str], listed.audio)
    is_usual = not (listed.segments or warped or isinstance(wav_scp, Url))
    if is_usual and all(lines) and is_plain("".join(lines)):  # In bulk.
        with _no_collections():
            corpus.utterances = list(map(Utterance, listed.keys, lines, speakers, listed.texts))
        return corpus
    audio: dict[str, str | Packed] = {}
    for row, key in enumerate(listed.keys):
        try:
            segment = parse_segment(listed.segments[row]) if listed.segments else None
            recording = segment.recording if segment else key
            if not (entry := lines[row]):
                raise InputError(f"wav.scp names no audio for the recording {recording}.")
            if entry not in audio:
                audio[entry] = entries.audio(entry, f"{wav_scp}: {recording}")
            warp = listed.warp_of(key, listed.speakers[row]) if warped else None
            corpus.utterances.append(
                Utterance(key, audio[entry], speakers[row], listed.texts[row], segment, warp=warp)
            )
        except STOPS_THE_JOB:
            raise
        except InputError as error:
            corpus.failed[key] = str(error)
    return corpus


def read_audio_lists(folder: Path, *, allow_pipes: bool = True) -> Corpus:
    """Only what Kaldi's feature scripts read. As there, commands need no permission."""
    path = str(folder / layout.WAV)
    finder = Finder(path, [], allow_urls=allow_pipes and pipes_allowed())
    entries = Entries(finder, allow_pipes=allow_pipes, as_kaldi=True)
    with locations.noting_reads() as stamps:
        corpus = _corpus_of(utterance_columns.read_audio_listing(folder), path, entries, True)
    corpus.stamps = stamps
    return corpus


def _made_up(given: CorpusPath) -> set[str]:
    """The lists that we derived from the folder. They must not hide what it holds now."""
    return set() if isinstance(given.home, Url) else derived_lists(Path(given.home))


def _has_speakers(given: CorpusPath) -> bool:
    """Whether utt2spk names real speakers, and is not one that we made up for Kaldi."""
    if not locations.is_file(path := locations.join(given.home, layout.UTT2SPK)):
        return False
    is_ours = layout.UTT2SPK in _made_up(given)
    return not is_ours or any(a != b for a, b in layout.read_table_file(Path(path)).items())


def _is_data_dir(given: CorpusPath) -> bool:
    if given.is_folder:
        has_list = locations.is_file(locations.join(given.path, layout.WAV))
        return has_list and layout.WAV not in _made_up(given)
    if given.name != layout.WAV:
        return False
    others = (locations.beside(given.path, name) for name in (layout.TEXT, layout.SEGMENTS))
    return any(map(locations.is_file, others)) or _has_speakers(given)


@contextlib.contextmanager
def _on_disk(home: str) -> Iterator[Path]:
    """The lists of a directory at a URL are copied, since they are read in bulk from files."""
    if not isinstance(home, Url):
        yield Path(home)
        return
    import tempfile

    with tempfile.TemporaryDirectory() as folder, locations.noting_reads():  # These are no inputs.
        for name in utterance_columns.INPUT_FILES:
            if locations.is_file(url := locations.join(home, name)):
                Path(folder, name).write_bytes(locations.read_bytes(url))
        try:
            yield Path(folder)
        except FastfeatError as error:
            raise type(error)(str(error).replace(folder, home.rstrip("/"))) from None


def _read_data_dir(given: CorpusPath, options: SourceOptions) -> Corpus:
    given.builder(options).splits.check()
    home = given.path if given.is_folder else os.path.dirname(given.path) or "."
    home = given.home if isinstance(given.path, Url) else home
    wav_scp = locations.join(home, layout.WAV)
    entries = Entries(Finder.beside(wav_scp, options), allow_pipes=options.allow_pipes)
    has_speakers = _has_speakers(given)
    with _on_disk(home) as folder:
        listed = utterance_columns.read_listing(folder, with_speakers=has_speakers)
        present = [name for name in utterance_columns.INPUT_FILES if (folder / name).is_file()]
    corpus = _corpus_of(listed, wav_scp, entries, has_speakers)
    made_up = _made_up(given)
    own = [name for name in present if name not in made_up]
    corpus.inputs = [locations.absolute(locations.join(home, name)) for name in own]
    return corpus


def _names_audio(line: str) -> bool:
    entry = key_and_rest(line)[1]
    return walking.is_audio_name(entry) or bool(re.search(r"(\||\.ark:\d+)$", entry))


def is_wav_scp(given: CorpusPath) -> bool:
    if given.name.endswith(".scp"):
        return bool(given.first_lines)
    return mostly(given.first_lines, _names_audio)


def _located(entry: str, finder: Finder) -> str:
    """As in Kaldi, from the working folder; failing that, from the list's own."""
    if finder.is_remote or not is_plain(entry) or os.path.exists(entry):
        return entry
    path = finder.path_of(entry)
    return file_entry(path) if os.path.exists(path) else entry


def read_wav_scp(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, finder = given.builder(options), given.finder(options)
    entries = Entries(finder, allow_pipes=options.allow_pipes)
    seen: dict[str, str] = {}
    for line in manifests.lines(given.path):
        key, entry = key_and_rest(line.text)
        with builder.failing_alone(place := f"{given.path}:{line.number}"):
            if not entry:
                raise InputError("The line needs an id, and then a file or a command.")
            if key not in seen:
                seen[key] = entry
                builder.add(Row(key, entries.audio(_located(entry, finder), place), place=place))
            elif seen[key] != entry:
                raise InputError(f"{key} is listed before, with other audio.")
    return builder.build()


SOURCE = Source("kaldi", "a Kaldi data directory", _is_data_dir, _read_data_dir)
