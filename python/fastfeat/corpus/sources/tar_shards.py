"""WebDataset's and WeNet's tar shards: KEY.wav, with KEY.txt or KEY.json in the same archive."""

import contextlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from zlib_ng import zlib_ng

from fastfeat._base.errors import InputError, located
from fastfeat._base.textfile import key_and_rest, text_of
from fastfeat.corpus.records import Corpus, Packed
from fastfeat.corpus.runner import Runner, stop_if_abandoned
from fastfeat.corpus.sources import librispeech, libritts, manifests, tar_format
from fastfeat.corpus.sources.columns import ColumnFinder, words_in
from fastfeat.corpus.sources.corpus_path import TAR_SUFFIXES, CorpusPath, Source
from fastfeat.corpus.sources.json_lines import parse_object
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, file_entry
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_format import Member
from fastfeat.corpus.sources.tree_layout import speaker_at
from fastfeat.io.audio.formats import AUDIO_SUFFIXES

_TEXT, _SPEAKER, _JSON = (".txt", ".text", ".lab"), (".spk", ".speaker"), (".json",)
_LARGEST_NOTE = 1 << 24
_READ_ERRORS = (*manifests.READ_ERRORS, zlib_ng.error)
_MANIFEST = re.compile(r"(\.[ct]sv|(manifest[^/]*\.json|\.jsonl)(\.gz)?|transcripts\.txt)$")


class TarShard(NamedTuple):
    """A member's address is its offset and size, after any decompression."""

    path: str
    decompressor: str  # The program; empty for a plain tar.

    @property
    def divisible(self) -> bool:
        return not self.decompressor

    def open(self) -> IO[bytes]:
        if self.decompressor == "gzip":
            from zlib_ng import gzip_ng  # Nearly twice as fast as the standard library.

            return gzip_ng.open(self.path)
        return manifests.open_decompressed(self.path)

    def read(self, addresses: Sequence[tuple[int, ...]]) -> Iterator[bytes]:
        try:
            with self.open() as file:
                for offset, size in addresses:
                    yield tar_format.read_exactly(file, offset, size)
        except (*_READ_ERRORS, InputError) as error:
            raise located(self.path, error) from None

    def packed(self, member: Member) -> Packed:
        """Its entry is a command that gives its bytes."""
        path, skip = shlex.quote(self.path), f"tail -c +{member.offset + 1}"
        start = (
            f"{self.decompressor} -dc {path} | {skip}" if self.decompressor else f"{skip} {path}"
        )
        return Packed(self, (member.offset, member.size), f"{start} | head -c {member.size} |")


@dataclass
class _Sample:
    """An audio member, and what small members say of it."""

    member: Member
    notes: dict[str, bytes] = field(default_factory=dict)  # By their suffix.

    def note(self, suffixes: tuple[str, ...]) -> str | None:
        for suffix in suffixes:
            if (data := self.notes.get(suffix)) is not None:
                return text_of(data, f"Its {suffix}").strip()
        return None


@dataclass
class _Index:
    shard: TarShard
    samples: list[_Sample] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    listed: dict[str, str] = field(default_factory=dict)  # From LibriSpeech's lists.
    fault: str = ""  # Why the archive could not be read to its end.


def _webdataset_key(name: str) -> str:
    """WebDataset ends a key at the first dot, and WeNet at the last."""
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


def _attach(notes: dict[str, list[bytes]], index: _Index) -> None:
    """A name that comes twice goes to the audio of that name in turn."""
    by_stem: dict[str, list[_Sample]] = {}
    by_key: dict[str, list[_Sample]] = {}
    for sample in index.samples:
        by_stem.setdefault(sample.member.name.rpartition(".")[0], []).append(sample)
        by_key.setdefault(_webdataset_key(sample.member.name), []).append(sample)
    # Of several texts with one key, the first here is taken.
    for name in sorted(notes, key=lambda name: (not name.endswith(libritts.TEXT_SUFFIX), name)):
        contents = notes[name]
        stem, suffix = posixpath.splitext(name)
        owners, sharing_key = by_stem.get(stem, []), by_key.get(_webdataset_key(name), [])
        if not owners and len(sharing_key) == 1 and suffix not in sharing_key[0].notes:
            owners = sharing_key
        for at, owner in enumerate(owners):
            owner.notes[suffix.lower()] = contents[min(at, len(contents) - 1)]
        if not owners:
            index.unused.append(name)


def _scan(file: IO[bytes], index: _Index, notes: dict[str, list[bytes]]) -> None:
    for member in tar_format.members(file):
        stop_if_abandoned()
        base = member.name.rpartition("/")[2]
        suffix = base[base.rfind(".") :].lower()
        if base.startswith("._"):  # macOS's notes on other files.
            continue
        if member.is_file and suffix in AUDIO_SUFFIXES:
            index.samples.append(_Sample(member))
        elif member.is_file and suffix in _TEXT + _SPEAKER + _JSON and member.size < _LARGEST_NOTE:
            data = tar_format.read_exactly(file, member.offset, member.size)
            if base.endswith(librispeech.LIST_SUFFIX):
                lines = filter(str.strip, text_of(data, member.name).split("\n"))
                index.listed.update(map(key_and_rest, lines))
            else:
                notes.setdefault(member.name, []).append(data)
        else:
            index.unused.append(member.name)


def _index(path: str) -> _Index:
    """A shard that is damaged gives the samples before the damage."""
    index = _Index(TarShard(path, ""))
    notes: dict[str, list[bytes]] = {}
    try:
        if compression := manifests.compression_of(file_entry(path)):
            index.shard = TarShard(path, compression.program)
        with index.shard.open() as file:
            _scan(file, index, notes)
    except (*_READ_ERRORS, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        index.fault = f"{cause}. {len(index.samples)} audio files were found before that."
    _attach(notes, index)
    return index


def _row(
    sample: _Sample,
    index: _Index,
    finder: ColumnFinder,
    options: SourceOptions,
    keys: dict[str, None],
) -> Row:
    """Adds the keys of its JSON to `keys`."""
    *folders, stem = posixpath.splitext(sample.member.name)[0].removeprefix("./").split("/")
    name = "-".join([*filter(None, folders), stem])
    text, speaker = sample.note(_TEXT), sample.note(_SPEAKER)
    if stem in index.listed:
        name, text, speaker = stem, index.listed[stem], librispeech.speaker_of(stem)
    if (described := sample.note(_JSON)) is not None:
        values = parse_object(described)
        keys.update(dict.fromkeys(values))
        columns = finder.among(tuple(values))
        if text is None or options.text_column:
            text = words_in(values, columns.text)
        if not speaker or options.speaker_column:
            speaker = words_in(values, columns.speaker)
    if options.speaker_depth is not None:
        speaker = speaker_at(tuple(folders), options.speaker_depth)
    return Row(name, index.shard.packed(sample.member), speaker, text)


def _manifests_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if _MANIFEST.search(name)]


def list_shards(paths: list[str], options: SourceOptions, threads: int = 1) -> CorpusBuilder:
    builder, finder, unused = CorpusBuilder(), ColumnFinder(options), []
    keys: dict[str, None] = {}
    has_text = False
    # Finding the members of a compressed shard means decompressing it, which frees the GIL.
    is_compressed = not paths[0].lower().endswith(".tar")
    runner = Runner(threads if is_compressed else 1, None, None)
    with contextlib.closing(runner.stream(_index, paths, threads=True)) as indexes:
        for index in indexes:
            for sample in index.samples:
                place = f"{index.shard.path}:{sample.member.name}"
                try:
                    row = _row(sample, index, finder, options, keys)
                    has_text |= row.text is not None
                    builder.add(row._replace(place=place))
                except InputError as error:
                    builder.fail(place, error)
            if index.fault:
                builder.fail(index.shard.path, index.fault)
            unused += [f"{os.path.basename(index.shard.path)}:{name}" for name in index.unused]
    where = f"The JSON in {paths[0]}{' and the others' * (len(paths) > 1)}"
    finder.remark_on_chosen(tuple(keys), where, builder)
    if not (has_text or options.text_column):
        finder.remark_on_text(tuple(keys), where, builder)
    way_out = "If they hold a corpus's text, unpack the archive and give its folder."
    what = "Members passed over, being neither audio nor its transcript"
    builder.count(what, unused, way_out if _manifests_among(unused) else "")
    return builder


def shard_paths(given: CorpusPath) -> list[str]:
    return given.shards or [os.path.abspath(given.path)]


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = list_shards(shard_paths(given), options, given.threads)
    way_out = "Text and speakers come only from within the shards."
    builder.count("Manifests passed over", _manifests_among(given.tree.other_paths()), way_out)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="tar",
    description="WebDataset or WeNet tar shards: one, a folder, a list or a pattern",
    recognises=lambda given: given.has_shards(TAR_SUFFIXES) or tar_format.is_header(given.start),
    read=_read,
    options=("speaker_depth", "text_column", "speaker_column"),
)
