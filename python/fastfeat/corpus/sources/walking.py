"""One walk over a folder, for all the layouts that are trees."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import located
from fastfeat._base.locations import Url
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.io.audio.formats import AUDIO_SUFFIXES

# Text files that are no transcripts: any corpus's, LibriSpeech's, MLS's, VCTK's, and our own.
_NOTES = re.compile(
    r"(readme|licen[cs]e|copying|notes?|speakers|chapters|books|metainfo|segments|handles"
    r"|speaker-info|update"
    r"|failed|(.*\.)?(unknown_words|left_out))\.txt|(summary|doubts|words)(_aligned\d*)?\.tsv",
    re.IGNORECASE,
)


def suffix_of(name: str) -> str:
    return os.path.splitext(locations.without_query(name))[1].lower()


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
    def name(self) -> str:
        return locations.name_of(self.path)

    @cached_property
    def _by_lower_suffix(self) -> dict[str, str]:
        split = map(os.path.splitext, self.others)
        return {stem + suffix.lower(): stem + suffix for stem, suffix in split}

    @cached_property
    def _by_composed_name(self) -> dict[str, str]:
        return {composed(name): found for name, found in self._by_lower_suffix.items()}

    def path_of(self, name: str) -> str:
        if isinstance(self.path, Url) or self.path.endswith(os.sep):
            return locations.join(self.path, name)
        return f"{self.path}{os.sep}{name}"  # Several times as quick.

    def find(self, name: str) -> str | None:
        """The path of a file here, whatever the case of its suffix or the form of its accents."""
        found = self._by_lower_suffix.get(name) or self._by_composed_name.get(composed(name))
        return found and self.path_of(found)


class AudioPath(NamedTuple):
    folder: Folder
    stem: str
    suffix: str
    path: str
    place: str = ""  # Where it is listed, if it is.


@dataclass
class FolderTree:
    folders: list[Folder] = field(default_factory=list)
    audio: list[AudioPath] = field(default_factory=list)
    hidden_audio: list[str] = field(default_factory=list)
    seen_twice: list[str] = field(default_factory=list)  # Links to folders that were walked.
    unreadable: dict[str, str] = field(default_factory=dict)  # The cause for each path.
    links: list[str] = field(default_factory=list)  # The files that are symbolic links.
    is_listed: bool = False  # Whether its files were named one by one.

    @cached_property
    def other_paths(self) -> list[str]:
        """The paths of the files that are not audio."""
        return [each.path_of(name) for each in self.folders for name in each.others]

    def paths_named(self, *names: str) -> list[str]:
        return [path for each in self.folders for name in names if (path := each.find(name))]


def _add_folder(tree: FolderTree, folder: Folder, names: list[str]) -> None:
    tree.folders.append(folder)
    for name in in_byte_order(names):
        stem, suffix = os.path.splitext(name)
        is_audio = suffix.lower() in AUDIO_SUFFIXES
        if not name.startswith("."):
            if is_audio:
                tree.audio.append(AudioPath(folder, stem, suffix, folder.path_of(name)))
            else:
                folder.others.append(name)
        elif is_audio and not name.startswith("._"):  # Those are macOS's notes on other files.
            tree.hidden_audio.append(locations.join(folder.path, name))


class _Contents(NamedTuple):
    subfolders: list[str]
    files: list[str]  # With links that lead nowhere, which then fail as missing files.
    pipes_and_devices: list[str]  # Opening one could wait for ever.
    links: list[str]  # Among the files.


def _contents_of(path: str) -> _Contents:
    contents = _Contents([], [], [], [])
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):  # The usual case needs no system call.
                contents.files.append(entry.name)
            elif os.path.isdir(entry):
                contents.subfolders.append(entry.name)
            elif os.path.isfile(entry) or not os.path.exists(entry):
                contents.files.append(entry.name)
                contents.links.append(entry.path)
            else:
                contents.pipes_and_devices.append(entry.name)
    return contents


def _scan_store(top: Url) -> FolderTree:
    from fastfeat._base import remote

    tree = FolderTree()
    files: dict[tuple[str, ...], list[str]] = {(): []}
    for *folders, name in (path.split("/") for path in remote.files_under(top)):
        if name and not any(each.startswith(".") for each in folders):
            files.setdefault(tuple(folders), []).append(name)
    for parts in sorted(files):
        path = locations.join(top, "/".join(parts)) if parts else top
        _add_folder(tree, Folder(path, parts, []), files[parts])
    return tree


def scan(root: StrPath) -> FolderTree:
    """In Kaldi's order, following links, and leaving out hidden folders."""
    if isinstance(root, Url):
        return _scan_store(root)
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
        tree.links += contents.links
        for name in filter(is_audio_name, contents.pipes_and_devices):
            special = os.path.join(path, name)
            tree.unreadable[special] = f"{special}: It is a pipe or a device, not a file."
        visible = in_byte_order(name for name in contents.subfolders if not name.startswith("."))
        waiting += [os.path.join(path, name) for name in reversed(visible)]
    return tree


def lone_folder(path: str, parts: tuple[str, ...] = ()) -> Folder:
    """A folder in which only the companions of some files are wanted."""
    names = locations.names_in(path)
    return Folder(path, parts, [name for name in names if not is_audio_name(name)])
