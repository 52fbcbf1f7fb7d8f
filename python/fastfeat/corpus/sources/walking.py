"""One walk over a folder, for all the layouts that are trees."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import located
from fastfeat._base.textfile import in_byte_order
from fastfeat.io.audio.formats import AUDIO_SUFFIXES

# Text files that are no transcripts: any corpus's, LibriSpeech's, MLS's, and our own.
_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|notes?|speakers|chapters|books|metainfo|segments|handles"
    r"|failed|(.*\.)?(unknown_words|left_out))\.txt|(summary|doubts|words)(_aligned\d*)?\.tsv",
    re.IGNORECASE,
)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_audio_name(name: str) -> bool:
    return suffix_of(name) in AUDIO_SUFFIXES


def is_note(name: str) -> bool:
    return bool(_NOTES.fullmatch(name))


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, in one file's name and not the next's."""
    return unicodedata.normalize("NFC", name)


@dataclass
class Folder:
    path: str  # Absolute.
    parts: tuple[str, ...]  # The names that lead to it from the top of the tree.
    others: list[str]  # Its files that are not audio.

    @cached_property
    def _by_lower_suffix(self) -> dict[str, str]:
        split = map(os.path.splitext, self.others)
        return {stem + suffix.lower(): stem + suffix for stem, suffix in split}

    @cached_property
    def _by_composed_name(self) -> dict[str, str]:
        return {composed(name): found for name, found in self._by_lower_suffix.items()}

    def find(self, name: str) -> str | None:
        """The path of a file here, whatever the case of its suffix or the form of its accents."""
        found = self._by_lower_suffix.get(name) or self._by_composed_name.get(composed(name))
        return found and os.path.join(self.path, found)


class AudioPath(NamedTuple):
    folder: Folder
    stem: str
    suffix: str
    place: str = ""  # Where it is listed, if it is.

    @property
    def path(self) -> str:
        return os.path.join(self.folder.path, self.stem + self.suffix)


@dataclass
class FolderTree:
    folders: list[Folder] = field(default_factory=list)
    audio: list[AudioPath] = field(default_factory=list)
    hidden_audio: list[str] = field(default_factory=list)
    seen_twice: list[str] = field(default_factory=list)  # Links to folders that were walked.
    unreadable: dict[str, str] = field(default_factory=dict)  # The cause for each path.

    def other_paths(self) -> Iterator[str]:
        for folder in self.folders:
            yield from (os.path.join(folder.path, name) for name in folder.others)

    def paths_named(self, *names: str) -> list[Path]:
        return [Path(path) for each in self.folders for name in names if (path := each.find(name))]


def _add_folder(tree: FolderTree, folder: Folder, names: list[str]) -> None:
    tree.folders.append(folder)
    for name in in_byte_order(names):
        stem, suffix = os.path.splitext(name)
        is_audio = suffix.lower() in AUDIO_SUFFIXES
        if not name.startswith("."):
            if is_audio:
                tree.audio.append(AudioPath(folder, stem, suffix))
            else:
                folder.others.append(name)
        elif is_audio and not name.startswith("._"):  # Those are macOS's notes on other files.
            tree.hidden_audio.append(os.path.join(folder.path, name))


class _Contents(NamedTuple):
    subfolders: list[str]
    files: list[str]  # With links that lead nowhere, which then fail as missing files.
    pipes_and_devices: list[str]  # Opening one could wait for ever.


def _contents_of(path: str) -> _Contents:
    contents = _Contents([], [], [])
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):  # The usual case needs no system call.
                contents.files.append(entry.name)
            elif os.path.isdir(entry):
                contents.subfolders.append(entry.name)
            elif os.path.isfile(entry) or not os.path.exists(entry):
                contents.files.append(entry.name)
            else:
                contents.pipes_and_devices.append(entry.name)
    return contents


def scan(root: Path) -> FolderTree:
    """In Kaldi's order, following links, and leaving out hidden folders."""
    tree, top, seen = FolderTree(), os.path.abspath(root), set()
    waiting = [top]
    while waiting:
        path = waiting.pop()
        real = os.path.realpath(path)
        if real in seen:
            tree.seen_twice.append(path)
            continue
        seen.add(real)
        try:
            contents = _contents_of(path)
        except OSError as error:
            if path == top:
                raise located(str(root), error) from None
            tree.unreadable[path] = f"{path}: {error.strerror}"
            continue
        _add_folder(tree, Folder(path, Path(path).relative_to(top).parts, []), contents.files)
        for name in filter(is_audio_name, contents.pipes_and_devices):
            special = os.path.join(path, name)
            tree.unreadable[special] = f"{special}: It is a pipe or a device, not a file."
        visible = in_byte_order(name for name in contents.subfolders if not name.startswith("."))
        waiting += [os.path.join(path, name) for name in reversed(visible)]
    return tree


def lone_folder(path: str, parts: tuple[str, ...] = ()) -> Folder:
    """A folder in which only the companions of some files are wanted."""
    try:
        names = os.listdir(path)
    except (OSError, ValueError):
        names = []
    return Folder(path, parts, [name for name in names if not is_audio_name(name)])
