"""Parquet whose rows hold an audio file's bytes, as Hugging Face's do, or name a file beside it."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import times
from fastfeat.corpus.sources.columns import Columns, RowReader, Values, chosen_names
from fastfeat.corpus.sources.corpus_path import PARQUET_SUFFIXES, CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, file_entry, stem_of
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions
from fastfeat.corpus.sources.times import Times
from fastfeat.corpus.sources.tree_layout import offer_splits
from fastfeat.io import packed
from fastfeat.io.audio.probe import AudioInfo, probe
from fastfeat.io.packed import Packed, RowGroup, leaves_of

_ROWS_FOR_FREE = 100_000  # Beyond these, a file must have a byte for each row.
_ROWS_AT_ONCE = 4096


def _columns(file: Any, path: str, reader: RowReader, options: SourceOptions) -> Columns:
    """A column that holds audio wins over one with a usual name, whose paths are mostly stale."""
    names, leaves = tuple(file.schema_arrow.names), leaves_of(file)
    holding = [name for name in names if f"{name}.bytes" in leaves]
    if options.audio_column or not holding:
        columns = reader.require(names)
    else:
        columns = reader.require(("audio", *names))
        columns = columns._replace(audio="audio" if "audio" in holding else holding[0])
    audio = str(columns.audio)
    is_decoded = any(leaf.startswith(f"{audio}.array.") for leaf in leaves)
    if audio not in holding and (is_decoded or {audio, f"{audio}.path"}.isdisjoint(leaves)):
        raise InputError(
            f"{path}: {audio} holds decoded samples or a list, not one audio file's bytes or path. "
            "Cast it to datasets.Audio, and save it again."
        )
    # A list that has a usual name, such as the times of the words, would fail every row.
    kept = {*leaves, audio, *(getattr(columns, role) for role in chosen_names(options))}
    own_times = Times(*(time if time and time.column in kept else None for time in columns.times))
    if own_times.start is None:  # Then a duration describes the file, and is often rounded.
        own_times = own_times._replace(duration=None)
    return Columns._make([*(name if name in kept else None for name in columns[:-1]), own_times])


class _File:
    def __init__(
        self, file: Any, path: str, options: SourceOptions, builder: CorpusBuilder
    ) -> None:
        self._file, self._path, self._builder = file, path, builder
        self._stamp, self._size = locations.stamp_of(path), locations.size_of(path)
        self._room = packed.room_for(self._size)
        count = sum(file.metadata.row_group(at).num_rows for at in range(file.num_row_groups))
        if self._size and count > _ROWS_FOR_FREE + self._size:
            raise InputError(
                f"It claims {count:,} rows, and the limit is one for each of its bytes."
            )
        self.reader = RowReader(path, options, builder)
        self.columns = _columns(file, path, self.reader, options)
        self._leaves, audio = leaves_of(file), str(self.columns.audio)
        is_binary = "binary" in str(file.schema_arrow.field(audio).type).partition("<")[0]
        self._in_bytes = f"{audio}.bytes" if f"{audio}.bytes" in self._leaves else audio * is_binary
        self._first_header: AudioInfo | None = None
        self._has_parts = self._times_pick_parts()
        holds_clips = self._in_bytes and not self._has_parts
        self.used_columns = self.columns._replace(times=Times()) if holds_clips else self.columns

    def _small_columns(self) -> list[str]:
        audio, schema = str(self.columns.audio), self._file.schema_arrow
        wanted = list(self.columns.by_role().values())
        if self._builder.with_columns:
            wanted = [each.name for each in schema if "binary" not in str(each.type)]
        own = (
            [f"{audio}.path"] if f"{audio}.path" in self._leaves else [audio] * (not self._in_bytes)
        )
        return [*dict.fromkeys(name for name in wanted if name != audio), *own]

    def _values(self, group: int) -> Iterator[Values]:
        for batch in packed.parquet_batches(
            self._file, group, self._small_columns(), self._size, _ROWS_AT_ONCE
        ):
            self._room -= batch.nbytes
            if self._room < 0:
                raise packed.too_large("Its texts", self._size)
            yield from batch.to_pylist() if batch.num_columns else [{}] * batch.num_rows

    def _holds_bytes(self, rows: RowGroup) -> list[bool]:
        """For each row. The file's statistics mostly tell, without reading the audio."""
        metadata = self._file.metadata.row_group(rows.group)
        if not self._in_bytes:
            return [False] * int(metadata.num_rows)
        statistics = metadata.column(self._leaves.index(self._in_bytes)).statistics
        if statistics is not None and statistics.has_null_count and not statistics.null_count:
            return [True] * int(metadata.num_rows)
        return [cell.is_valid for cell in rows.cells(self._file)]

    def _measure(self, audio: Packed, decode: bool = True) -> AudioInfo:
        """To read each row's audio would be a second pass, so the first stands for all."""
        self._first_header = self._first_header or probe(audio.read())
        return self._first_header

    def _times_pick_parts(self) -> bool:
        """Mostly they tell where a clip was cut from. The first row that starts late shows it."""
        start, rows = self.columns.times.start, RowGroup(self._path, self._in_bytes, 0, self._stamp)
        if not (start and self._in_bytes and self._file.num_row_groups):
            return False
        with contextlib.suppress(InputError):  # Then its times are no seconds, or it has no audio.
            for at, values in enumerate(self._values(0)):
                if times.number_in(values, start.column):
                    audio = self._measure(rows.member(at, at + 1))
                    first, last = times.stretch_in(values, self.columns.times, lambda _: audio)  # noqa: B023
                    return first < last < audio.duration + min(first, times.ROUNDING) / 2
        return False

    def _packed_row(self, values: Values, audio: Packed, number: int) -> Row:
        cell = values.get(str(self.columns.audio))
        name = stem_of(str(cell.get("path") or "")) if isinstance(cell, dict) else ""
        name = name or f"{stem_of(self._path)}-{number:07}"
        columns, span = self.used_columns, None
        if self._has_parts or columns.channel:
            measure = functools.partial(self._measure, audio)
            channel = times.channel_in(values, columns.channel, measure)
            if self._has_parts or channel is not None:
                span = Span(*times.stretch_in(values, columns.times, measure), channel)
        row = Row(name + times.suffix_for(span), audio, span=span, place=f"{self._path}:{number}")
        return self.reader.described(values, columns, row)

    def add_rows(self) -> None:
        metadata, number = self._file.metadata, 0
        if not self._in_bytes:
            self.columns.times.require_whole(self._path)
        for group in range(metadata.num_row_groups):
            rows = RowGroup(self._path, self._in_bytes, group, self._stamp)
            named = []
            pairs = zip(self._holds_bytes(rows), self._values(group), strict=True)
            for at, (is_packed, values) in enumerate(pairs):
                number += 1
                if not is_packed:
                    named.append((f"{self._path}:{number}", values))
                    continue
                try:
                    if self.reader.is_wanted(values, self.columns):
                        self._builder.add(self._packed_row(values, rows.member(at, number), number))
                except InputError as error:
                    self._builder.fail(f"{self._path}:{number}", error)
            self.reader.add(named, self.columns)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, is_first = given.builder(options), True
    paths = given.chosen_shards(PARQUET_SUFFIXES, options, builder)
    split_of = {} if builder.splits.are_known else offer_splits(given.tree.audio, builder)
    for path in paths:
        builder.note_input(path)
        try:
            with packed.open_parquet(file_entry(path)) as opened:
                file = _File(opened, path, options, builder)
                file.reader.split_of_audio = split_of
                file.add_rows()
                if is_first:
                    usual = file.reader.among(tuple(opened.schema_arrow.names)).by_role()
                    lists = [
                        usual[role]
                        for role in ("text", "speaker", "id")
                        if role in usual and not getattr(file.columns, role)
                    ]
                    builder.count("Columns passed over, since they hold lists", lists)
                    file.reader.finish(file.used_columns, has_text=bool(lists))
                is_first = False
        except InputError as error:
            builder.fail_many(path, error)
    if len(builder.splits.names) <= 1 or builder.splits.wants_all:
        builder.count_unlisted(
            [file.path for file in given.tree.audio], locations.name_of(paths[0])
        )
    return builder.build()


def _names_audio(path: str) -> bool:
    """Beside audio files, parquet may be their manifest or something else."""
    try:
        with packed.open_parquet(path) as file:
            reader = RowReader(path, SourceOptions(), CorpusBuilder())
            _columns(file, path, reader, SourceOptions())
    except InputError:
        return False
    return True


def _recognises(given: CorpusPath) -> bool:
    if not given.has_shards(PARQUET_SUFFIXES):
        return given.start[:4] == b"PAR1"
    has_metadata = given.tree.paths_named("metadata.csv", "metadata.jsonl")
    return not given.tree.audio or (not has_metadata and _names_audio(given.shards[0]))


SOURCE = Source(
    name="parquet",
    description="parquet that holds audio or names it: one file, a folder, a list or a pattern",
    recognises=_recognises,
    read=_read,
    options=COLUMN_OPTIONS,
)
