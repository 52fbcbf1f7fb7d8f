"""JSON Lines, as NeMo and WeNet write them, and JSON that is one array or object of rows."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests
from fastfeat.corpus.sources.columns import RowReader, columns_among
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

Placed = tuple[str, dict[str, Any]]

_ARRAY = re.compile(rb"\s*\[\s*(\{\s*\"|\]\s*$)")
_OBJECT_OF_OBJECTS = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{')


def parse_object(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not JSON: {getattr(error, 'msg', error)}.") from None
    if not isinstance(values, dict):
        raise InputError("It must be a JSON object, in braces.")
    return values


def objects_in(path: str, builder: CorpusBuilder) -> Iterator[Placed]:
    """One for each line. A bad line fails alone."""
    builder.note_input(path)
    for line in manifests.lines(path):
        place = f"{path}:{line.number}"
        try:
            yield place, parse_object(line.text)
        except InputError as error:
            builder.fail(place, error)


def first_objects(given: CorpusPath) -> list[dict[str, Any]]:
    found = []
    for line in given.first_lines:
        try:
            found.append(parse_object(line))
        except InputError:
            continue
    return found


def _is_document(given: CorpusPath) -> bool:
    """SpeechBrain's object has a row under each id."""
    if _ARRAY.match(given.start):
        return True
    if not _OBJECT_OF_OBJECTS.match(given.start):
        return False
    rows = first_objects(given)
    return not rows or (len(given.first_lines) == 1 and not columns_among(rows[0], {}).audio)


def _document_rows(path: str, builder: CorpusBuilder) -> Iterator[Placed]:
    builder.note_input(path)
    for number, (key, values) in enumerate(manifests.json_values(path), 1):
        place = f"{path}:{number}"
        if isinstance(values, dict):
            yield place, values if key is None else {"id": key} | values
        else:
            builder.fail(place, "This item of the array must be a JSON object, in braces.")


def first_keys(given: CorpusPath) -> list[tuple[str, ...]]:
    """Those of the first rows, in either form."""
    if not _is_document(given):
        return list(map(tuple, first_objects(given)))
    with contextlib.suppress(InputError):
        return [tuple(next(_document_rows(given.path, CorpusBuilder()), ("", {}))[1])]
    return []


def add_json(path: str, reader: RowReader, builder: CorpusBuilder) -> None:
    rows_in = _document_rows if _is_document(CorpusPath(path)) else objects_in
    reader.add(rows_in(path, builder))
    reader.finish()


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = given.builder(options)
    add_json(given.path, RowReader(given.path, options, builder), builder)
    return builder.build()


SOURCES = (
    Source("json", "a JSON array or object of rows", _is_document, _read, COLUMN_OPTIONS),
    Source(
        name="json_lines",
        description="JSON Lines, plain or gzipped, such as NeMo's or WeNet's",
        recognises=lambda given: bool(first_objects(given)),
        read=_read,
        options=COLUMN_OPTIONS,
    ),
)
