"""What a source is, and what it is shown of the input that a user gave."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat._base.locations import Url
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, splits, walking
from fastfeat.corpus.sources.manifests import Finder, Line
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.io.packed import TAR_SUFFIXES

if TYPE_CHECKING:
    from fastfeat.corpus.sources.tar_scan import ScanTars, ShardSet

T = TypeVar("T")

PARQUET_SUFFIXES = (".parquet", ".pq")
SHARD_SUFFIXES = (*TAR_SUFFIXES, *PARQUET_SUFFIXES)
_MOST_IN_A_PATTERN = 1_000_000
_LINES_TO_JUDGE_BY = 20


def has_suffix(path: str, suffixes: tuple[str, ...]) -> bool:
    return locations.without_query(path).lower().endswith(suffixes)


def _is_shard(path: str) -> bool:
    return has_suffix(path, SHARD_SUFFIXES)


def _without_braces(pattern: str) -> list[str]:
    """WebDataset's `{000..009}` and `{a,b}`, which NeMo also writes as _OP_ and _CL_."""
    text = re.sub(r"_OP_(\d+\.\.\d+)_CL_", r"{\1}", locations.typed(pattern))
    if "{" not in text:
        return [pattern]
    import bracex

    try:
        names = bracex.expand(text.replace("\\", "\\\\"), limit=_MOST_IN_A_PATTERN)
    except bracex.ExpansionLimitException:
        raise InputError(f"{pattern} names over {_MOST_IN_A_PATTERN:,} shards.") from None
    return list(map(locations.parse, names))


def _expanded(pattern: str) -> list[str]:
    """A name without wildcards stays, so that a shard that is missing will fail."""
    paths = []
    for name in _without_braces(pattern):
        is_wild = any(mark in locations.without_query(name) for mark in "*?[")
        paths += in_byte_order(locations.matches(name)) if is_wild else [name]
    return paths


class CorpusPath:
    """Several sources ask the same of an input, so each answer is worked out once."""

    def __init__(
        self,
        source: StrPath | Iterable[StrPath],
        *,
        threads: int = 1,
        for_kaldi: bool = True,
        with_columns: bool = False,
        scan_tars: "ScanTars | None" = None,
    ) -> None:
        self.threads = threads  # That reading it may use.
        self.for_kaldi = for_kaldi  # Whether ids must sort as their speakers do.
        self.with_columns = with_columns  # Whether a row's other columns are kept.
        self.scan_tars = scan_tars
        self.fault = ""  # Why its lines could not be read.
        self.listed: list[str] | None = None  # Paths that were given as a list, and in no file.
        if isinstance(source, str | os.PathLike):
            self.path = locations.parse(source)
        else:
            self.path = "The list of paths"
            self.listed = [locations.absolute(locations.parse(each)) for each in source]
            if not self.listed:
                raise InputError("The list of paths is empty.")

    def builder(self, options: SourceOptions) -> CorpusBuilder:
        chosen = splits.Splits(self.path, options.split)
        return CorpusBuilder(chosen, for_kaldi=self.for_kaldi, with_columns=self.with_columns)

    @cached_property
    def _is_pattern(self) -> bool:
        """Whether it is a URL with wildcards or braces, which a server need not be asked about."""
        marks = re.search(r"[*{]|_OP_", locations.without_query(self.path))
        return isinstance(self.path, Url) and bool(marks)

    @cached_property
    def is_folder(self) -> bool:
        return self.listed is None and not self._is_pattern and locations.is_folder(self.path)

    @cached_property
    def is_file(self) -> bool:
        is_other = self.listed or self._is_pattern or self.is_folder
        return not is_other and locations.is_file(self.path)

    @property
    def exists(self) -> bool:
        return bool(self.listed) or self.is_folder or self.is_file or os.path.exists(self.path)

    @property
    def home(self) -> str:
        """The folder that it is, or lies in."""
        return self.path if self.is_folder else locations.parent(self.path)

    @cached_property
    def name(self) -> str:
        """The file's name, in lower case."""
        return locations.name_of(self.path).lower() if self.is_file else ""

    @cached_property
    def tree(self) -> walking.FolderTree:
        """Empty for anything but a folder."""
        return walking.scan(self.path) if self.is_folder else walking.FolderTree()

    @cached_property
    def start(self) -> bytes:
        """A file's first bytes, after any decompression, unless its name tells what it is."""
        is_unknown = self.is_file and not (walking.is_audio_name(self.name) or _is_shard(self.name))
        return manifests.start_of(self.path) if is_unknown else b""

    @cached_property
    def first_lines(self) -> list[str]:
        """Those that are not blank, if it is a text file."""
        if not self.start or b"\0" * 4 in self.start:
            return []
        lines, self.fault = manifests.first_lines(self.path, _LINES_TO_JUDGE_BY)
        return [line.text for line in lines]

    def lines(self) -> Iterator[Line]:
        if self.listed is None:
            return manifests.lines(self.path)
        return (Line(number, path) for number, path in enumerate(self.listed, 1))

    def finder(self, options: SourceOptions) -> Finder:
        return Finder.beside(self.path, options)

    @cached_property
    def is_shard_list(self) -> bool:
        return mostly(self.listed or self.first_lines, lambda line: _is_shard(line.strip()))

    @cached_property
    def shards(self) -> list[str]:
        """The tar or parquet files that it is, holds or matches as a pattern.

        Of a list they are the first names, which only `chosen_shards` finds and allows.
        """
        if self.is_shard_list:
            return [line.strip() for line in self.listed or self.first_lines]
        if self.is_folder:
            names = list(filter(_is_shard, self.tree.other_paths))
            # Beside audio, a tar is the download that it came from, but parquet describes it.
            return [n for n in names if not self.tree.audio or has_suffix(n, PARQUET_SUFFIXES)]
        if self.is_file or self.listed:
            return [locations.absolute(self.path)] if _is_shard(self.name) else []
        names = list(filter(_is_shard, _expanded(locations.absolute(self.path))))
        return names if any(map(locations.is_file, names)) else []

    def has_shards(self, suffixes: tuple[str, ...]) -> bool:
        return mostly(self.shards, lambda name: has_suffix(name, suffixes))

    def chosen_shards(
        self, suffixes: tuple[str, ...], options: SourceOptions, builder: CorpusBuilder
    ) -> list[str]:
        """Those of the splits that are wanted. To list or spell out a split is to want it."""
        paths = self.shards or [locations.absolute(self.path)]
        if self.is_shard_list:
            finder = self.finder(options)
            names = (finder.path_of(line.text.strip()) for line in self.lines())
            paths = [path for name in names for path in _without_braces(name)]
        elif self.is_folder:
            others = [path for path in paths if not has_suffix(path, suffixes)]
            builder.count("Shards passed over, since most are of another kind", others)
            paths = [path for path in paths if has_suffix(path, suffixes)]
        names_of = splits.of_files(paths, locations.absolute(self.home) if self.is_folder else None)
        is_spelled = not self.is_folder and all(name in self.path for name in names_of)
        builder.splits.offer(names_of, must_choose=not (self.is_shard_list or is_spelled))
        pairs = zip(paths, names_of, strict=False)
        return [path for path, name in pairs if builder.splits.takes(name)] if names_of else paths


def mostly(items: Sequence[T], holds: Callable[[T], object]) -> bool:
    """One bad line must not hide what a file is."""
    return bool(items) and 2 * sum(bool(holds(item)) for item in items) >= len(items)


class Source(NamedTuple):
    name: str
    description: str  # For the message that lists what is accepted.
    recognises: Callable[[CorpusPath], bool]
    read: Callable[[CorpusPath, SourceOptions], Corpus]
    options: tuple[str, ...] = ()  # The SourceOptions that it follows.
    # If it is made of tars: which they are, for a job that takes the audio as they pass.
    tars: "Callable[[CorpusPath, SourceOptions, CorpusBuilder], ShardSet] | None" = None
