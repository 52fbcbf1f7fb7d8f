"""Reads a tree of audio files by a layout's rules, and counts whatever those leave unused."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.textfile import file_lines, key_and_rest
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import naming, splits
from fastfeat.corpus.sources.corpus_path import SHARD_SUFFIXES, CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, file_entry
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

    def __init__(self, builder: CorpusBuilder) -> None:
        self.fail = builder.fail
        self._answers: dict[str, str | None] = {}
        self.files_read: set[str] = set()
        self._lists: dict[str, dict[str, _Listed]] = {}
        self._unused: dict[str, dict[str, _Listed]] = {}
        self._repeats: list[str] = []
        self._faults: dict[str, str] = {}  # So that a bad list is not read again for each file.

    def numbered_lines(self, path: str) -> list[tuple[int, str]]:
        self.files_read.add(path)
        return list(file_lines(path))

    def lines(self, path: str) -> list[str]:
        return [line for _, line in self.numbered_lines(path)]

    def whole(self, path: str) -> str:
        return " ".join(self.lines(path))

    def once(self, find: Callable[[str], str | None], folder: str) -> str | None:
        """Where a folder's list lies, which need not be looked for anew for each file."""
        if folder not in self._answers:
            self._answers[folder] = find(folder)
        return self._answers[folder]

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
    span: Span | None = None


def _split_by_folder(file: AudioPath) -> str | None:
    return splits.in_folders(file.folder.parts)


class TreeLayout(NamedTuple):
    fits: Callable[[AudioPath], bool]
    describe: Callable[[AudioPath, TranscriptReader], list[Description]]
    # Where a plain folder could have files that fit: what shows that this is not one.
    tells: Callable[[AudioPath], bool] | None = None
    originals: Callable[[list[AudioPath]], list[AudioPath]] = list  # Without the corpus's copies.
    split_of: Callable[[AudioPath], str | None] = _split_by_folder
    notes: tuple[str, ...] = ()  # The suffixes of its files that are of no use here.

    def suits(self, audio: list[AudioPath]) -> bool:
        """Whether most of the files fit."""
        sample = audio[:: len(audio) // 64 + 1]
        fitting = list(filter(self.fits, sample))
        return 2 * len(fitting) > len(sample) and any(map(self.tells or self.fits, fitting))


def transcripts_beside(file: AudioPath) -> list[str]:
    """The best first."""
    return [path for suffix in SUFFIXES if (path := file.folder.find(file.stem + suffix))]


def _describe_plainly(file: AudioPath, depth: int | None, split: str | None) -> Description:
    """A file's folder is its speaker. That of a file at the top is unknown."""
    folders = named_by = tuple(name for name in file.folder.parts if name != split)
    if depth and depth <= len(file.folder.parts):
        named_by = file.folder.parts[depth - 1 :]  # So that the id starts with the speaker.
    name = naming.under_speaker(naming.as_id(file.stem), naming.as_id("-".join(named_by)))
    return Description(name, "-".join(folders), None)


def speaker_at(folders: tuple[str, ...], depth: int) -> str | None:
    return folders[depth - 1] if 0 < depth <= len(folders) else None


def _count_unused_files(
    tree: FolderTree, is_used: Callable[[str], bool], builder: CorpusBuilder
) -> None:
    transcripts, others = [], []
    for path in tree.other_paths:
        folder, name = os.path.split(path)
        if is_used(path) or is_note(name):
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
    links = set(tree.links)
    broken = [path for path in tree.other_paths if path in links and not os.path.exists(path)]
    builder.count("Links passed over, since they lead nowhere", broken)


def offer_splits(
    audio: Sequence[AudioPath],
    builder: CorpusBuilder,
    split_of: Callable[[AudioPath], str | None] = _split_by_folder,
    *,
    must_choose: bool = True,
    has_speakers: bool = False,
) -> dict[str, str]:
    """Each file's split, by its path. Among folders of speakers, a lone test is one of them."""
    by_folder = {file.folder.path: file for file in audio}
    names = {folder: split_of(file) for folder, file in by_folder.items()}
    found = set(names.values())
    if found <= {None} or (has_speakers and None in found and len(found) == 2):
        return {}
    builder.splits.offer((name or splits.UNASSIGNED for name in found), must_choose=must_choose)
    return {file.path: names[file.folder.path] or splits.UNASSIGNED for file in audio}


def _links_to_others(audio: list[AudioPath], links: list[str]) -> set[str]:
    """Those that would give a file a second time, under its own name."""
    present = (
        {os.path.realpath(file.folder.path) + os.sep + file.stem + file.suffix for file in audio}
        if links
        else ()
    )
    targets = {link: os.path.realpath(link) for link in links if os.path.exists(link)}
    return {
        link
        for link, target in targets.items()
        if target in present and os.path.basename(link) == os.path.basename(target)
    }


class _TreeReader:
    def __init__(
        self, options: SourceOptions, builder: CorpusBuilder, layout: TreeLayout | None
    ) -> None:
        self._options, self._layout = options, layout
        self.transcripts = TranscriptReader(builder)
        self.beside_audio = Transcripts(options, strict=not builder.for_kaldi)

    def rows(self, file: AudioPath, split: str | None) -> list[Row]:
        """A file that does not fit the layout is read as in a plain folder."""
        options, depth = self._options, self._options.speaker_depth
        layout = self._layout if self._layout and self._layout.fits(file) else None
        found = (
            layout.describe(file, self.transcripts)
            if layout
            else [_describe_plainly(file, depth, split)]
        )
        rows = []
        for name, speaker, text, span in found:
            is_guess = bool(speaker) and not layout and depth is None
            if depth is not None:
                speaker = speaker_at(file.folder.parts, depth)
            if options.speaker_characters:
                speaker, is_guess = file.stem[: options.speaker_characters], False
            rows.append(
                Row(
                    name,
                    file_entry(file.path),
                    speaker,
                    text,
                    span,
                    file.place,
                    speaker_is_folder=is_guess,
                )
            )
        if rows[0].span:
            return rows
        beside = (
            [locations.parse(options.transcript)]
            if options.transcript
            else transcripts_beside(file)
        )
        if rows[0].text is not None and not options.transcript:
            # A published corpus that was given .lab files for MFA is read by those.
            beside = [each for each in beside if suffix_of(each) == ".lab"]
        self.transcripts.files_read.update(beside)
        return self.beside_audio.rows(rows[0], beside)


def read_tree(
    tree: FolderTree,
    options: SourceOptions,
    builder: CorpusBuilder,
    layout: TreeLayout | None = None,
) -> Corpus:
    audio = layout.originals(tree.audio) if layout and not tree.is_listed else tree.audio
    split_of = offer_splits(
        audio,
        builder,
        layout.split_of if layout else _split_by_folder,
        must_choose=not tree.is_listed,
        has_speakers=True,
    )
    wanted = [file for file in audio if not split_of or builder.splits.takes(split_of[file.path])]
    repeated = _links_to_others(wanted, tree.links) & {file.path for file in wanted}
    builder.count("Links passed over, since their files are read too", sorted(repeated))
    reader, has_several = _TreeReader(options, builder, layout), len(builder.splits.names) > 1
    for file in sorted(wanted, key=lambda file: file.suffix.lower() not in _FIRST_NAMED):
        try:
            if file.path not in repeated:
                for row in reader.rows(file, split_of[file.path] if has_several else None):
                    builder.add(row)
        except FastfeatError as error:
            builder.fail(file.place or file.path, error)
    for path, cause in tree.unreadable.items():
        builder.fail_many(path, cause)
    shallow = [
        file.path for file in wanted if len(file.folder.parts) < (options.speaker_depth or 0)
    ]
    builder.count("Files above `speaker_depth`, each of which is its own speaker", shallow)
    reader.transcripts.count_unused_lines(builder)
    reader.beside_audio.name_unused_tiers(builder)
    if len(wanted) == len(audio):  # Otherwise much is unused on purpose.
        read, notes = reader.transcripts.files_read, layout.notes if layout else ()
        _count_unused_files(tree, lambda path: path in read or suffix_of(path) in notes, builder)
    return builder.build()


def tree_source(name: str, description: str, layout: TreeLayout) -> Source:
    """A source for the folders in which most audio files fit a layout."""

    def recognises(given: CorpusPath) -> bool:
        return layout.suits(given.tree.audio)

    def read(given: CorpusPath, options: SourceOptions) -> Corpus:
        return read_tree(given.tree, options, given.builder(options), layout)

    return Source(name, description, recognises, read, options=TREE_OPTIONS)
