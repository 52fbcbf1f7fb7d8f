"""What a source is, and what it is shown of the path that a user gave."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import in_byte_order, is_utf16
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.settings import SourceOptions

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
PARQUET_SUFFIXES = (".parquet", ".pq")
SHARD_SUFFIXES = (*TAR_SUFFIXES, *PARQUET_SUFFIXES)
_BRACES = re.compile(r"\{(?:(?P<first>\d{1,9})\.\.(?P<last>\d{1,9})|(?P<list>[^{},]*,[^{}]*))\}")
_MOST_IN_A_PATTERN = 1_000_000
_LINES_TO_JUDGE_BY = 20


def _is_shard(name: str) -> bool:
    return name.lower().endswith(SHARD_SUFFIXES)


def _choices(braces: re.Match[str]) -> Iterable[str]:
    if braces["list"]:
        return braces["list"].split(",")
    numbers = range(int(braces["first"]), int(braces["last"]) + 1)
    return (f"{number:0{len(braces['first'])}}" for number in numbers)


def _without_braces(pattern: str) -> Iterator[str]:
    if not (found := _BRACES.search(pattern)):
        yield pattern
        return
    for choice in _choices(found):
        for rest in _without_braces(pattern[found.end() :]):
            yield pattern[: found.start()] + choice + rest


def _expanded(pattern: str) -> list[str]:
    """WebDataset's `{000..009}` and `{a,b}`, and the shell's wildcards."""
    names = list(itertools.islice(_without_braces(pattern), _MOST_IN_A_PATTERN + 1))
    if len(names) > _MOST_IN_A_PATTERN:
        raise InputError(f"{pattern} names over {_MOST_IN_A_PATTERN:,} shards.")
    if "*" in pattern or "?" in pattern or names == [pattern]:
        return [path for name in names for path in in_byte_order(glob.glob(name, recursive=True))]
    return names  # Those that are missing will fail.


@dataclass
class CorpusPath:
    """Several sources ask the same of a path, so each answer is worked out once."""

    path: Path
    threads: int = 1  # That reading it may use.
    with_utt2spk: bool = True  # False where a data directory's is no input, but an earlier result.
    for_kaldi: bool = True  # Whether ids must sort as their speakers do.

    @cached_property
    def is_folder(self) -> bool:
        return self.path.is_dir()

    @cached_property
    def is_file(self) -> bool:
        return self.path.is_file()

    @cached_property
    def tree(self) -> walking.FolderTree:
        """Empty for anything but a folder."""
        return walking.scan(self.path) if self.is_folder else walking.FolderTree()

    @cached_property
    def start(self) -> bytes:
        """A file's first bytes, after any decompression."""
        is_readable = self.is_file and not walking.is_audio_name(self.path.name)
        return manifests.start_of(self.path) if is_readable else b""

    @property
    def is_utf16(self) -> bool:
        return is_utf16(self.start)

    @cached_property
    def first_lines(self) -> list[str]:
        """Those that are not blank, if it is a text file."""
        if not self.start or b"\0" in self.start[:16] or b"\0" * 4 in self.start:
            return []
        return [line.text for line in manifests.first_lines(self.path, _LINES_TO_JUDGE_BY)]

    @cached_property
    def shards(self) -> list[str]:
        """The tar or parquet files that it is, holds, lists, or matches as a pattern."""
        if self.is_folder:
            names = [] if self.tree.audio else self.tree.other_paths()
            return list(filter(_is_shard, names))
        if not self.is_file:
            names = list(filter(_is_shard, _expanded(os.path.abspath(self.path))))
            return names if any(map(os.path.exists, names)) else []
        if _is_shard(self.path.name):
            return [os.path.abspath(self.path)]
        if mostly(self.first_lines, lambda line: _is_shard(line.strip())):
            finder = manifests.Finder.beside(self.path)
            return [finder.path_of(line.text.strip()) for line in manifests.lines(self.path)]
        return []

    def has_shards(self, suffixes: tuple[str, ...]) -> bool:
        return mostly(self.shards, lambda name: name.lower().endswith(suffixes))


def mostly(items: list[str], holds: Callable[[str], object]) -> bool:
    """One bad line must not hide what a file is."""
    return bool(items) and 2 * sum(bool(holds(item)) for item in items) >= len(items)


class Source(NamedTuple):
    name: str
    description: str  # For the message that lists what is accepted.
    recognises: Callable[[CorpusPath], bool]
    read: Callable[[CorpusPath, SourceOptions], Corpus]
    options: tuple[str, ...] = ()  # The SourceOptions that it follows.
