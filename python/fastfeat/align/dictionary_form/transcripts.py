"""A corpus as recordings with transcripts: MFA's folders, and every layout that `extract` takes."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, InputError, OptionError, examples, warn
from fastfeat._base.textfile import file_lines
from fastfeat.align.dictionary_form.textgrid_transcripts import read_speaker_tiers, timed_for
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.sources import find_source, read_corpus
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.rows import file_entry
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tree_layout import speaker_at
from fastfeat.corpus.sources.walking import (
    AudioPath,
    FolderTree,
    composed,
    is_note,
    lone_folder,
)
from fastfeat.io.audio.probe import probe
from fastfeat.io.audio.segments import Segment

_TEXTGRID = ".textgrid"
_TRANSCRIPT_SUFFIXES = (".lab", ".txt", _TEXTGRID)  # In MFA's order of preference.
_SPACES = re.compile(r"\s+")
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")


class Transcribed(NamedTuple):
    name: str  # What messages call it.
    key: str  # Its id, which is unique and holds no spaces.
    stem: str  # Where its result goes in the output folder, less the suffix.
    utterances: list[Utterance]
    tier_names: dict[str, str]  # For each of their speakers, in the order of the tiers.


@dataclass
class TranscribedCorpus:
    recordings: list[Transcribed] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, for each file or row that could not be read."""
    without_transcript: list[str] = field(default_factory=list)

    @property
    def utterances(self) -> list[Utterance]:
        return [utterance for each in self.recordings for utterance in each.utterances]


class TranscriptRules(NamedTuple):
    speaker_characters: int = 0  # If not 0, so many of a file name's first name its speaker.
    transcript: Path | None = None  # That of a single audio file, if it is not beside it.


def _distinct(names: list[str]) -> list[str]:
    """Numbers tell apart those that are equal, or that a file system may take for equal."""
    taken = {name.lower() for name in names}
    copies: Counter[str] = Counter()
    result = []
    for name in names:
        copies[name.lower()] += 1
        if copies[name.lower()] > 1:
            while f"{name}-{copies[name.lower()]}".lower() in taken:
                copies[name.lower()] += 1
            name = f"{name}-{copies[name.lower()]}"
            taken.add(name.lower())
        result.append(name)
    return result


def _read_plain(path: Path) -> str:
    text = " ".join(line for _, line in file_lines(path))
    if not text.isascii() and _NOT_UTF_8.search(text):
        raise InputError(f"{path} is not UTF-8. Save it as that.")
    return text


def _with_tiers(recording: Transcribed, whole: Utterance, path: Path, prefix: str) -> Transcribed:
    """`prefix` keeps apart the speakers of files whose tiers have the same names."""
    grid = read_speaker_tiers(path)
    audio = probe(Path(whole.entry), decode=bool(grid.start))
    tiers = timed_for(grid, audio.duration) if grid.start else grid.tiers
    is_split = audio.channels == 2 and len(tiers) > 1
    for number, tier in enumerate(tiers):
        channel = int(number >= len(tiers) / 2) if is_split else None
        speaker = _SPACES.sub("_", prefix + tier.name) or whole.speaker
        if tier.labelled:
            recording.tier_names[speaker] = tier.name
        for text, start, end in tier.labelled:
            key = f"{recording.key}@{len(recording.utterances) + 1}"
            segment = Segment(recording.key, max(start, 0), max(end, 0), channel)
            recording.utterances.append(Utterance(key, whole.audio, speaker, text, segment))
    if not recording.utterances:
        raise InputError(f"{path} has no interval with text.")
    return recording


def _with_transcript(
    recording: Transcribed, audio: AudioPath, speaker: str, transcript: Path, is_chosen: bool
) -> Transcribed:
    """`is_chosen` if an option says who the speaker is, so that a tier's name alone does not."""
    whole = Utterance(recording.key, file_entry(audio.path), _SPACES.sub("_", speaker))
    if transcript.suffix.lower() == _TEXTGRID:
        return _with_tiers(recording, whole, transcript, f"{speaker}-" if is_chosen else "")
    utterance = whole._replace(text=_read_plain(transcript))
    return recording._replace(utterances=[utterance], tier_names={utterance.speaker: speaker})


def _transcript_of(audio: AudioPath) -> str | None:
    found = (audio.folder.find(audio.stem + suffix) for suffix in _TRANSCRIPT_SUFFIXES)
    return next(filter(None, found), None)


def _speaker_of(audio: AudioPath, stem: str, depth: int | None, rules: TranscriptRules) -> str:
    if rules.speaker_characters:
        return audio.stem[: rules.speaker_characters]
    if depth is not None:
        return speaker_at(audio.folder.parts, depth) or stem
    return "/".join(audio.folder.parts) or os.path.basename(audio.folder.path) or stem


def _keys(stems: list[str]) -> list[str]:
    """A file's bare name where no other has it, and otherwise its path."""
    counts = Counter(map(os.path.basename, stems))
    names = [os.path.basename(s) if counts[os.path.basename(s)] == 1 else s for s in stems]
    return _distinct([_SPACES.sub("_", name).replace("@", "_") for name in names])


def _transcripts_without_audio(tree: FolderTree) -> Iterator[str]:
    heard = {(each.folder.path, composed(each.stem)) for each in tree.audio}
    with_audio = {folder for folder, _ in heard}
    for folder in tree.folders:
        for name in folder.others:
            stem, suffix = os.path.splitext(composed(name))
            is_transcript = suffix.lower() in _TRANSCRIPT_SUFFIXES and not is_note(name)
            is_result = suffix.lower() == _TEXTGRID and folder.path not in with_audio
            if is_transcript and not is_result and (folder.path, stem) not in heard:
                yield os.path.join(folder.path, name)


def _warn_of_unused(tree: FolderTree) -> None:
    for paths, what in (
        (list(_transcripts_without_audio(tree)), "transcripts have no audio file of their name"),
        (tree.hidden_audio, "hidden audio files are passed over"),
        (tree.seen_twice, "folders are passed over, since a link had already led to them"),
    ):
        if paths:
            warn(f"{len(paths)} {what}: {examples(paths)}.")


def _read_tree(tree: FolderTree, depth: int | None, rules: TranscriptRules) -> TranscribedCorpus:
    corpus = TranscribedCorpus(failed=dict(tree.unreadable))
    places = ["/".join([*each.folder.parts, each.stem]) for each in tree.audio]
    stems = _distinct(places)
    is_chosen = bool(rules.speaker_characters) or depth is not None
    for audio, place, stem, key in zip(tree.audio, places, stems, _keys(stems), strict=True):
        recording = Transcribed(place + audio.suffix, key, stem, [], {})
        if not (transcript := rules.transcript or _transcript_of(audio)):
            corpus.without_transcript.append(recording.name)
            continue
        speaker = _speaker_of(audio, stem, depth, rules)
        try:
            recording = _with_transcript(recording, audio, speaker, Path(transcript), is_chosen)
            corpus.recordings.append(recording)
        except FastfeatError as error:
            corpus.failed[recording.name] = str(error)
    return corpus


def _stem_of(utterance: Utterance, root: str | None) -> str:
    """The place of a file in the corpus's own tree, or else the recording's id."""
    if root and isinstance(utterance.audio, str) and utterance.audio.startswith(root):
        relative = os.path.relpath(utterance.audio, root)
        if not relative.startswith(".."):
            return os.path.splitext(relative)[0]
    return files.file_name_for(utterance.recording)


def _by_recording(corpus: Corpus, root: str | None, rules: TranscriptRules) -> TranscribedCorpus:
    grouped = defaultdict(list)
    for utterance in corpus.utterances:
        utterance = utterance._replace(speaker=utterance.speaker_or_key)
        if rules.speaker_characters:
            utterance = utterance._replace(speaker=utterance.recording[: rules.speaker_characters])
        grouped[utterance.recording].append(utterance)
    result = TranscribedCorpus(failed=dict(corpus.failed))
    stems = _distinct([_stem_of(utterances[0], root) for utterances in grouped.values()])
    for (key, utterances), stem in zip(grouped.items(), stems, strict=True):
        if all(each.text is None for each in utterances):
            result.without_transcript.append(key)
        else:
            speakers = {each.speaker: each.speaker for each in utterances}
            result.recordings.append(Transcribed(key, key, stem, utterances, speakers))
    return result


def _is_mfa_tree(given: CorpusPath, source: Source) -> bool:
    """A published corpus that was given .lab files for MFA is read by those."""
    if source.name == "folder" or "speaker_depth" not in source.options:
        return source.name == "folder"
    return any(audio.folder.find(f"{audio.stem}.lab") for audio in given.tree.audio)


def read_transcribed(
    path: Path, options: SourceOptions, rules: TranscriptRules
) -> TranscribedCorpus:
    given = CorpusPath(path)
    source = find_source(given, options)
    if source.name == "folder" and not given.is_folder:
        folder, name = os.path.split(os.path.abspath(path))
        alone = FolderTree(audio=[AudioPath(lone_folder(folder), *os.path.splitext(name))])
        return _read_tree(alone, None, rules)
    if rules.transcript:
        raise OptionError(f"`transcript` is for a single audio file, which {path} is not.")
    if _is_mfa_tree(given, source):
        _warn_of_unused(given.tree)
        return _read_tree(given.tree, options.speaker_depth, rules)
    root = os.path.join(os.path.abspath(path if given.is_folder else path.parent), "")
    return _by_recording(
        read_corpus(path, options), None if source.name == "kaldi" else root, rules
    )
