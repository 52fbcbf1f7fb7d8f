"""An audio file or a tree of them, with a transcript beside each."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fastfeat._base.errors import FileError, InputError, examples
from fastfeat._base.textfile import SPACES, file_lines, in_byte_order
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.sources import Source
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout
from fastfeat.io.tables.specifiers import Location, parse_location

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".w64", ".rf64", ".flac", ".sph", ".nist"),
    *(".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc", ".au", ".caf"),
)
TRANSCRIPT_SUFFIXES = (".txt", ".lab")

_NOT_IN_IDS = re.compile(r"[\s\x00-\x1f\x7f\ufeff]+")


def _audio_files(root: Path) -> Iterator[Path]:
    def complain(error: OSError) -> None:
        raise FileError(f"{error.filename}: {error.strerror}")

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=complain, followlinks=True):
        looped = (real := os.path.realpath(folder)) in seen
        seen.add(real)
        subfolders[:] = [] if looped else in_byte_order(n for n in subfolders if n[0] != ".")
        for name in [] if looped else in_byte_order(names):
            if name[0] != "." and os.path.splitext(name)[1].lower() in AUDIO_SUFFIXES:
                yield Path(folder, name)


def _wav_entry(path: Path) -> str:
    """The path as wav.scp reads it back: never as a command, an offset or two lines."""
    text = os.path.abspath(path)
    if (
        parse_location(text) != Location(text)
        or text[-1] in SPACES + "|"
        or re.search("[\n\r]", text)
    ):
        raise InputError(f"A wav.scp cannot hold the file name {text!r}. Rename the file.")
    return text


def _transcript(audio: Path) -> str | None:
    for suffix in TRANSCRIPT_SUFFIXES:
        if (path := audio.with_suffix(suffix)).is_file() and path != audio:
            # Unlike Kaldi's files, prose has no-break and ideographic spaces between words.
            return " ".join(word for _, line in file_lines(path) for word in line.split())
    return None


def _read(source: Path, options: SourceOptions) -> Corpus:
    """A file's folder is its speaker; files at the top are each their own."""
    root = source if source.is_dir() else source.parent
    paths = list(_audio_files(source)) if source.is_dir() else [source]
    if not paths:
        raise InputError(f"{source} holds no wav.scp and no audio files, such as .wav or .flac.")
    found: dict[str, Utterance] = {}
    for path in paths:
        speaker = _NOT_IN_IDS.sub("_", "-".join(path.parent.relative_to(root).parts))
        key = name = _NOT_IN_IDS.sub("_", path.stem)
        if speaker and not name.startswith(f"{speaker}-"):
            key = name = f"{speaker}-{name}"
        copy = 1
        while key in found:
            key = f"{name}-{(copy := copy + 1)}"
        found[key] = Utterance(key, _wav_entry(path), speaker or key, _transcript(path))
    corpus = Corpus(list(found.values()))
    if layout.speaker_order_faults({key: each.speaker for key, each in found.items()}):
        corpus.passed_over.append(
            "The folders' names do not sort as Kaldi needs, so each file is its own speaker."
        )
        corpus.utterances = [each._replace(speaker=each.key) for each in corpus.utterances]
    without = [key for key, each in found.items() if each.text is None]
    if 0 < len(without) < len(found):
        corpus.passed_over.append(
            f"There is no .txt or .lab file for {examples(without)}; their text is empty."
        )
    return corpus


SOURCE = Source(
    name="folder",
    description="an audio file or a folder of them",
    rank=100,
    recognises=lambda path: True,
    read=_read,
)
