"""Reads a tree of audio files by a layout's rules, and counts whatever those leave unused."""

import os
from collections.abc import Callable
from typing import NamedTuple

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.textfile import file_lines, key_and_rest
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import naming
from fastfeat.corpus.sources.corpus_path import SHARD_SUFFIXES, CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, file_entry
from fastfeat.corpus.sources.settings import TREE_OPTIONS, SourceOptions
from fastfeat.corpus.sources.transcripts import SUFFIXES, Transcripts
from fastfeat.corpus.sources.walking import AudioPath, FolderTree, is_note, suffix_of

# Release 0.1.0 saw only these. They are named first, so that a.m4a does not take a.wav's id.
_FIRST_NAMED = frozenset(
    (".wav", ".wave", ".w64", ".rf64", ".flac", ".sph", ".nist", ".ogg", ".oga", ".opus", ".mp3")
) | {".aif", ".aiff", ".aifc", ".au", ".caf"}
# Notes on a corpus, and what fastfeat writes. Any other file may be speech that we cannot read.
_NEVER_SPEECH = frozenset(
    (
        "",
        ".md",
        ".pdf",
        ".html",
        ".log",
        ".conf",
        ".scp",
        ".ark",
        ".npy",
        ".cmvn",
        ".origin",
        ".textgrid",
    )
) | {".warnings", ".failed", ".srt", ".vtt", ".dict", ".ctm"}
_TRANSCRIPTS = frozenset(SUFFIXES) - {".textgrid", ".srt", ".vtt"}  # Those may be results.
_MAY_BE_AN_INPUT = (".csv", ".tsv", ".json", ".jsonl", ".jsonl.gz", *SHARD_SUFFIXES)


class _Listed(NamedTuple):
    text: str
    number: int


class TranscriptReader:
    """Reads transcripts, and knows which files and lines no audio has asked for."""

    def __init__(self) -> None:
        self.files_read: set[str] = set()
        self._lists: dict[str, dict[str, _Listed]] = {}
        self._unused: dict[str, dict[str, _Listed]] = {}
        self._repeats: list[str] = []
        self._faults: dict[str, str] = {}  # So that a bad list is not read again for each file.

    def whole(self, path: str) -> str:
        self.files_read.add(path)
        return " ".join(line for _, line in file_lines(path))

    def _read_list(self, path: str) -> dict[str, _Listed]:
        self.files_read.add(path)
        listed: dict[str, _Listed] = {}
        for number, line in file_lines(path):
            key, text = key_and_rest(line)
            if listed.setdefault(key, _Listed(text, number)).text != text:
                self._repeats.append(f"{path}:{number}")
        return listed

    def listed(self, path: str, key: str, *, wanted_whole: bool = True) -> str | None:
        """From a file whose lines each start with an id. If it is `wanted_whole`, those that no
        one asks for are counted."""
        if path in self._faults:
            raise InputError(self._faults[path])
        if path not in self._lists:
            try:
                self._lists[path] = self._read_list(path)
            except FastfeatError as error:
                self._faults[path] = str(error)
                raise
            self._unused[path] = dict(self._lists[path]) if wanted_whole else {}
        self._unused[path].pop(key, None)
        found = self._lists[path].get(key)
        return found.text if found else None

    def count_unused_lines(self, builder: CorpusBuilder) -> None:
        unused = [
            f"{key} ({path}:{line.number})"
            for path, listed in self._unused.items()
            for key, line in listed.items()
        ]
        builder.count("Transcript lines that match no audio file", unused)
        builder.count("Transcript lines passed over, since their id came before", self._repeats)


class Description(NamedTuple):
    name: str
    speaker: str | None
    text: str | None


class TreeLayout(NamedTuple):
    fits: Callable[[AudioPath], bool]
    describe: Callable[[AudioPath, TranscriptReader], Description]
    # Where a plain folder could have files that fit: what shows that this is not one.
    tells: Callable[[AudioPath], bool] | None = None

    def suits(self, audio: list[AudioPath]) -> bool:
        """Whether most of the files fit."""
        sample = audio[:: len(audio) // 64 + 1]
        fitting = list(filter(self.fits, sample))
        return 2 * len(fitting) > len(sample) and any(map(self.tells or self.fits, fitting))


def transcripts_beside(file: AudioPath) -> list[str]:
    """The best first."""
    return [path for suffix in SUFFIXES if (path := file.folder.find(file.stem + suffix))]


def _describe_plainly(file: AudioPath, depth: int | None) -> Description:
    """A file's folder is its speaker. That of a file at the top is unknown."""
    folders = named_by = file.folder.parts
    if depth and depth <= len(folders):
        named_by = folders[depth - 1 :]  # So that the id starts with the speaker.
    name = naming.under_speaker(naming.as_id(file.stem), naming.as_id("-".join(named_by)))
    return Description(name, "-".join(folders), None)


def speaker_at(folders: tuple[str, ...], depth: int) -> str | None:
    return folders[depth - 1] if 0 < depth <= len(folders) else None


def _count_unused_files(tree: FolderTree, read: set[str], builder: CorpusBuilder) -> None:
    transcripts, others = [], []
    for path in tree.other_paths():
        folder, name = os.path.split(path)
        if path in read or is_note(name):
            continue
        is_lone_text = name == "text" and not os.path.exists(os.path.join(folder, "wav.scp"))
        if is_lone_text or suffix_of(name) in _TRANSCRIPTS:
            transcripts.append(path)
        elif suffix_of(name) not in _NEVER_SPEECH:
            others.append(path)
    kinds = ", ".join(sorted({suffix_of(path) for path in others})[:10])
    has_inputs = any(path.lower().endswith(_MAY_BE_AN_INPUT) for path in others)
    way_out = "To read a manifest or shards, give them as the input." if has_inputs else ""
    what = f"Files passed over, since {kinds} is not audio that fastfeat knows"
    builder.count(what, others, way_out)
    builder.count("Transcript files that no audio file uses", transcripts)
    builder.count("Hidden audio files, which are passed over", tree.hidden_audio)
    builder.count("Folders passed over, since a link had already led to them", tree.seen_twice)


def read_tree(
    tree: FolderTree,
    options: SourceOptions,
    layout: TreeLayout | None = None,
    *,
    for_kaldi: bool = True,
) -> Corpus:
    """Files that do not fit the layout are read as in a plain folder."""
    builder, transcripts, depth = CorpusBuilder(), TranscriptReader(), options.speaker_depth
    beside_audio = Transcripts(options, strict=not for_kaldi)
    for file in sorted(tree.audio, key=lambda file: file.suffix.lower() not in _FIRST_NAMED):
        path = file.path
        try:
            fitting = layout if layout and layout.fits(file) else None
            found = (
                fitting.describe(file, transcripts) if fitting else _describe_plainly(file, depth)
            )
            speaker = found.speaker if depth is None else speaker_at(file.folder.parts, depth)
            is_guess = bool(speaker) and not fitting and depth is None
            if options.speaker_characters:
                speaker, is_guess = file.stem[: options.speaker_characters], False
            row = Row(
                found.name,
                file_entry(path),
                speaker,
                found.text,
                place=file.place,
                speaker_is_folder=is_guess,
            )
            # A published corpus that was given .lab files for MFA is read by those.
            beside = [options.transcript] if options.transcript else transcripts_beside(file)
            if found.text is not None:
                beside = [each for each in beside if suffix_of(each) == ".lab"]
            transcripts.files_read.update(beside)
            for each in beside_audio.rows(row, beside):
                builder.add(each)
        except FastfeatError as error:
            builder.fail(file.place or path, error)
    for path, cause in tree.unreadable.items():
        builder.fail(path, cause)
    shallow = [file.path for file in tree.audio if len(file.folder.parts) < (depth or 0)]
    builder.count("Files above `speaker_depth`, each of which is its own speaker", shallow)
    transcripts.count_unused_lines(builder)
    beside_audio.name_unused_tiers(builder)
    _count_unused_files(tree, transcripts.files_read, builder)
    return builder.build(for_kaldi=for_kaldi)


def tree_source(name: str, description: str, layout: TreeLayout) -> Source:
    """A source for the folders in which most audio files fit a layout."""

    def recognises(given: CorpusPath) -> bool:
        return layout.suits(given.tree.audio)

    def read(given: CorpusPath, options: SourceOptions) -> Corpus:
        return read_tree(given.tree, options, layout, for_kaldi=given.for_kaldi)

    return Source(name, description, recognises, read, options=TREE_OPTIONS)
