"""Describes an audio file or a tree of them as the tables of a data directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fastfeat._base.errors import FileError, InputError, examples, warn
from fastfeat._base.textfile import SPACES, file_lines, in_byte_order
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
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


def describe_audio(source: Path) -> dict[str, Table]:
    """A file's folder is its speaker; files at the top are each their own."""
    root = source if source.is_dir() else source.parent
    paths = list(_audio_files(source)) if source.is_dir() else [source]
    if not paths:
        raise InputError(f"{source} holds no wav.scp and no audio files, such as .wav or .flac.")
    wav: Table = {}
    utt2spk: Table = {}
    text: Table = {}
    for path in paths:
        speaker = _NOT_IN_IDS.sub("_", "-".join(path.parent.relative_to(root).parts))
        key = name = _NOT_IN_IDS.sub("_", path.stem)
        if speaker and not name.startswith(f"{speaker}-"):
            key = name = f"{speaker}-{name}"
        copy = 1
        while key in wav:
            key = f"{name}-{(copy := copy + 1)}"
        wav[key], utt2spk[key] = _wav_entry(path), speaker or key
        if (words := _transcript(path)) is not None:
            text[key] = words
    if layout.speaker_order_faults(utt2spk):
        warn("The folders' names do not sort as Kaldi needs, so each file is its own speaker.")
        utt2spk = {key: key for key in wav}
    tables = {"wav.scp": wav, "utt2spk": utt2spk}
    if text:
        if without := [key for key in wav if key not in text]:
            warn(f"There is no .txt or .lab file for {examples(without)}; their text is empty.")
        tables["text"] = {key: text.get(key, "") for key in wav}
    return tables
