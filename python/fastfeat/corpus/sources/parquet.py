"""Parquet with Hugging Face's audio column: a struct of a file's `bytes` and its `path`."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base.errors import FastfeatError, InputError, located, missing_extra
from fastfeat.corpus.records import Corpus, Packed
from fastfeat.corpus.sources.columns import ColumnFinder, Columns, chosen_names, row_of, words_in
from fastfeat.corpus.sources.corpus_path import PARQUET_SUFFIXES, CorpusPath, Source
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, file_entry, stem_of
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

_ROWS_AT_ONCE = 16


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("Reading parquet", "pyarrow", "parquet") from None
    try:
        # Given a name, pyarrow would take it for a URL if it can. The buffer makes it read pages
        # as they are needed, rather than a whole row group.
        with open(path, "rb") as file:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    except FastfeatError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(str(located(path, error))) from None


def _cells(file: Any, group: int, column: str) -> Iterator[Any]:
    """A row group's audio, as pyarrow's scalars. `column` holds bytes, or is STRUCT.bytes."""
    batches = file.iter_batches(_ROWS_AT_ONCE, [group], [column], use_threads=False)
    for batch in batches:
        cells = batch.column(0)
        yield from cells.flatten()[0] if cells.type.num_fields else cells


class RowGroup(NamedTuple):
    """A member's address is its row in the group."""

    path: str
    column: str
    group: int

    @property
    def divisible(self) -> bool:
        return False

    def read(self, addresses: Sequence[tuple[int, ...]]) -> Iterator[bytes]:
        with _opened(self.path) as file:
            cells = enumerate(_cells(file, self.group, self.column))
            for (wanted,) in addresses:
                data = next((cell.as_py() for row, cell in cells if row == wanted), None)
                if not isinstance(data, bytes):
                    raise InputError(f"{self.path}: the row has no audio in {self.column}.")
                yield data


def audio_at(path: str, column: str, row: int) -> bytes:
    """Rows count from 1 through the whole file."""
    with _opened(path) as file:
        left = row - 1
        for group in range(file.num_row_groups if column in _leaves(file) else 0):
            size = file.metadata.row_group(group).num_rows
            if 0 <= left < size:
                return next(RowGroup(path, column, group).read([(left,)]))
            left -= size
    raise InputError(f"{path} has no row {row} in a column {column}.")


def _leaves(file: Any) -> list[str]:
    return [file.schema.column(at).path for at in range(len(file.schema))]


def _columns(file: Any, path: str, finder: ColumnFinder, options: SourceOptions) -> Columns:
    """A column that holds audio wins over one with a usual name, whose paths are mostly stale."""
    names, leaves = tuple(file.schema_arrow.names), _leaves(file)
    holding = [name for name in names if f"{name}.bytes" in leaves]
    if options.audio_column or not holding:
        columns = finder.require(names, path)
    else:
        columns = finder.require(("audio", *names), path)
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
    return Columns(*(name if name in kept else None for name in columns))


def _bytes_column(file: Any, audio: str) -> str | None:
    if f"{audio}.bytes" in _leaves(file):
        return f"{audio}.bytes"
    return audio if "binary" in str(file.schema_arrow.field(audio).type) else None


def _holds_bytes(file: Any, group: int, column: str | None) -> list[bool]:
    """For each row. The file's statistics mostly tell, without reading the audio."""
    metadata = file.metadata.row_group(group)
    if column is None:
        return [False] * int(metadata.num_rows)
    statistics = metadata.column(_leaves(file).index(column)).statistics
    if statistics is not None and statistics.has_null_count and not statistics.null_count:
        return [True] * int(metadata.num_rows)
    return [cell.is_valid for cell in _cells(file, group, column)]


def _small_columns(file: Any, columns: Columns, in_bytes: str | None) -> list[str]:
    wanted = [name for name in columns if name and name != columns.audio]
    if f"{columns.audio}.path" in _leaves(file):
        return [*wanted, f"{columns.audio}.path"]
    return wanted if in_bytes else [*wanted, str(columns.audio)]


def _packed_row(values: dict[str, Any], columns: Columns, audio: Packed, number: int) -> Row:
    """Its times are not used: they tell where the clip was cut from."""
    cell = values.get(str(columns.audio))
    named = stem_of(str(cell.get("path") or "")) if isinstance(cell, dict) else ""
    path = audio.container.path
    return Row(
        name=words_in(values, columns.id) or named or f"{stem_of(path)}-{number:07}",
        audio=audio,
        speaker=words_in(values, columns.speaker),
        text=words_in(values, columns.text),
        place=f"{path}:{number}",
    )


def _add_file(path: str, options: SourceOptions, builder: CorpusBuilder, is_first: bool) -> None:
    column_finder, finder = ColumnFinder(options), Finder.beside(Path(path))
    with _opened(path) as file:
        columns = _columns(file, path, column_finder, options)
        if is_first:
            names = tuple(file.schema_arrow.names)
            column_finder.remark_on_text(names, path, builder)
            usual = column_finder.among(names)._replace(audio=None)
            lists = [name for name in usual if name and name not in columns]
            builder.count("Columns passed over, since they hold lists", lists)
        in_bytes = _bytes_column(file, str(columns.audio))
        small = _small_columns(file, columns, in_bytes)
        command = shlex.join(["fastfeat", "parquet-audio", path, str(in_bytes)])
        number = 0
        for group in range(file.num_row_groups):
            container = RowGroup(path, str(in_bytes), group)
            listed = file.read_row_group(group, small, use_threads=False).to_pylist()
            for row, is_packed in enumerate(_holds_bytes(file, group, in_bytes)):
                number += 1
                values = listed[row] if small else {}
                try:
                    if is_packed:
                        audio = Packed(container, (row,), f"{command} {number} |")
                        builder.add(_packed_row(values, columns, audio, number))
                    else:
                        builder.add(row_of(values, columns, finder, f"{path}:{number}"))
                except InputError as error:
                    builder.fail(f"{path}:{number}", error)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = CorpusBuilder()
    for at, path in enumerate(given.shards or [os.path.abspath(given.path)]):
        try:
            _add_file(file_entry(path), options, builder, is_first=at == 0)
        except InputError as error:
            builder.fail(path, error)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="parquet",
    description="parquet with Hugging Face's audio column: one file, a folder, a list or a pattern",
    recognises=lambda given: given.has_shards(PARQUET_SUFFIXES) or given.start[:4] == b"PAR1",
    read=_read,
    options=COLUMN_OPTIONS,
)
