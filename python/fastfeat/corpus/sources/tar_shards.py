"""WebDataset's and WeNet's tar shards: KEY.wav, with KEY.txt or KEY.json in the same archive."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat._base.locations import Url
from fastfeat._base.textfile import text_of
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import librispeech, splits
from fastfeat.corpus.sources.columns import USUAL, RowReader
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.json_lines import parse_object
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, known_speaker
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_scan import (
    JSON,
    SPEAKER,
    TEXT,
    Listed,
    Sample,
    ShardSet,
    TarScan,
    bare_rows,
)
from fastfeat.corpus.sources.times import Times
from fastfeat.corpus.sources.tree_layout import speaker_at
from fastfeat.io.packed import TAR_SUFFIXES, is_tar_header, room_for, too_large

_MANIFEST = re.compile(r"(\.[ct]sv|(manifest[^/]*\.json|\.jsonl)(\.gz)?|transcripts\.txt)$")
_NAMES_A_SPLIT = re.compile(f'"({USUAL["split"].replace(" ", "|")})"'.encode())


def is_streamed(path: str) -> bool:
    """Whether to list its members is to read all of it."""
    return isinstance(path, Url) or not path.lower().endswith(".tar")


def _note(notes: Mapping[str, bytes], suffixes: tuple[str, ...]) -> str | None:
    for suffix in suffixes:
        if (data := notes.get(suffix)) is not None:
            return text_of(data, f"Its {suffix}").strip()
    return None


class TarReader:
    """Turns what was found in shards into rows, and tells what was left over."""

    def __init__(self, tars: ShardSet, options: SourceOptions, builder: CorpusBuilder) -> None:
        self._options, self._builder = options, builder
        self._json = RowReader(tars.paths[0], options, builder)
        self._json.where = f"The JSON in {tars.paths[0]}{' and the others' * (len(tars.paths) > 1)}"
        self._unused: list[str] = []
        self._unlisted: list[str] = []
        self._has_text = False
        self._text_bytes = 0  # Of this shard. A text counts for each audio member that shares it.

    def _is_wanted(self, sample: Sample, notes: Mapping[str, bytes]) -> bool:
        """By its folder, or else by its JSON."""
        if _NAMES_A_SPLIT.search(notes.get(".json", b"")) and not splits.in_folders(sample.folders):
            with contextlib.suppress(InputError):  # Its row will fail.
                values = parse_object(_note(notes, JSON) or "")
                return self._json.is_wanted(values, self._json.among(tuple(values)))
        return self._builder.splits.takes_member(sample.folders)

    def _described(
        self, row: Row, sample: Sample, notes: Mapping[str, bytes], scan: TarScan
    ) -> Row:
        options = self._options
        if (described := _note(notes, JSON)) is not None:
            values = parse_object(described)
            # Times tell where a clip was cut from, and an id must be known before its JSON comes.
            columns = self._json.among(tuple(values))
            columns = columns._replace(
                audio=None, id=None, text_file=None, channel=None, times=Times()
            )
            row = self._json.described(values, columns, row)
        text, speaker = _note(notes, TEXT), known_speaker(_note(notes, SPEAKER))
        if sample.stem in scan.listed:
            text, speaker = scan.listed[sample.stem], librispeech.speaker_of(sample.stem)
            row = row._replace(name=sample.stem)
        if text is not None and not options.text_column:
            row = row._replace(text=text)
        return row._replace(speaker=speaker) if speaker and not options.speaker_column else row

    def rows(self, sample: Sample, scan: TarScan, listed: Listed | None) -> list[Row]:
        """Checked by the builder, but not yet added to it."""
        place, depth = f"{scan.shard.path}:{sample.name}", self._options.speaker_depth
        notes = scan.notes_of(sample)
        self._text_bytes += sum(map(len, notes.values())) + len(scan.listed.get(sample.stem, ""))
        size = (scan.shard.stamp or (0,))[0] or None
        if self._text_bytes > room_for(size):
            raise too_large(f"The texts of {scan.shard.path}", size)
        if not self._is_wanted(sample, notes):
            return []
        if not (bare := bare_rows(sample, listed)):
            self._unlisted.append(place)
        rows = []
        for row in bare:
            try:
                if row.text is None and not row.place:
                    row = self._described(row, sample, notes, scan)
                speaker = row.speaker if depth is None else speaker_at(tuple(sample.folders), depth)
                rows.append(
                    self._builder.checked(row._replace(speaker=speaker, place=row.place or place))
                )
                self._has_text |= row.text is not None
            except InputError as error:
                self._builder.fail(row.place or place, error)
        return rows

    def close_shard(self, scan: TarScan, listed: Listed | None) -> None:
        path, name = scan.shard.path, locations.name_of(scan.shard.path)
        self._builder.splits.require_choice()
        self._builder.note_input(path)
        self._text_bytes = 0
        for member, fault in scan.faults.items():
            fail = self._builder.fail if member else self._builder.fail_many
            fail(f"{path}:{member}" if member else path, fault)
        unused = scan.unused()
        if {"train.tsv", "test.tsv"} <= set(map(locations.name_of, unused)):
            raise InputError(
                f"{path} has its splits in tables, as Common Voice does. Unpack it, and give its "
                "folder with `split`."
            )
        self._unused += [f"{name}:{member}" for member in unused]
        if listed and not listed.is_shared:
            for stem in sorted(listed.rows.keys() - {sample.stem for sample in scan.samples}):
                for row in listed.rows[stem]:
                    self._builder.fail(
                        row.place or f"{path}:{row.name}", f"{name} holds no {stem}."
                    )

    def finish(self) -> None:
        columns = self._json.all_columns()._replace(
            audio=None, id=None, channel=None, times=Times()
        )
        self._json.finish(columns, has_text=self._has_text)
        way_out = "If they hold a corpus's text, unpack the archive and give its folder."
        what = "Members passed over, being neither audio nor its transcript"
        self._builder.count(what, self._unused, way_out if _manifests_among(self._unused) else "")
        self._builder.count("Members passed over, since no row names them", self._unlisted)


def _manifests_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if _MANIFEST.search(name)]


def tar_source(
    name: str,
    description: str,
    recognises: Callable[[CorpusPath], bool],
    find_tars: Callable[[CorpusPath, SourceOptions, CorpusBuilder], ShardSet],
) -> Source:
    def read(given: CorpusPath, options: SourceOptions) -> Corpus:
        builder = given.builder(options)
        tars = find_tars(given, options, builder)
        reader = TarReader(tars, options, builder)
        # Decompressing and fetching both free the GIL.
        runner = Runner(given.threads if is_streamed(tars.paths[0]) else 1, None, None)
        listed = list(map(tars.listed, tars.paths))
        if given.scan_tars and is_streamed(tars.paths[0]):
            scans = given.scan_tars(list(zip(tars.paths, listed, strict=True)), builder.splits)
        else:
            scans = runner.stream(TarScan.of, tars.paths, threads=True)
        with contextlib.closing(scans):
            for scan, own in zip(scans, listed, strict=True):
                for sample in scan.samples:
                    builder.extend(reader.rows(sample, scan, own))
                reader.close_shard(scan, own)
        reader.finish()
        return builder.build()

    options = ("speaker_depth", "text_column", "speaker_column")
    return Source(name, description, recognises, read, options, find_tars)


def _tars(given: CorpusPath, options: SourceOptions, builder: CorpusBuilder) -> ShardSet:
    way_out = "Text and speakers come only from within these shards."
    builder.count("Manifests passed over", _manifests_among(given.tree.other_paths), way_out)
    return ShardSet(given.chosen_shards(TAR_SUFFIXES, options, builder))


SOURCE = tar_source(
    "tar",
    "WebDataset or WeNet tar shards: one, a folder, a list or a pattern",
    lambda given: given.has_shards(TAR_SUFFIXES) or is_tar_header(given.start[:512]),
    _tars,
)
