"""JSON Lines, plain or gzipped: NeMo's manifests, WeNet's data.list, and lhotse's."""

import json
from pathlib import Path
from typing import Any

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import lhotse_rows, manifests
from fastfeat.corpus.sources.columns import ColumnFinder, remark_on_times, row_of
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions


def parse_object(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not JSON: {getattr(error, 'msg', error)}.") from None
    if not isinstance(values, dict):
        raise InputError("It must be a JSON object, in braces.")
    return values


def add_json_lines(path: Path, options: SourceOptions, builder: CorpusBuilder) -> None:
    column_finder, finder = ColumnFinder(options), Finder.beside(path)
    keys: dict[str, None] = {}  # Of all the lines, since each may leave some out.
    is_from_lhotse, shortened = False, []
    with builder.failing_alone(str(path)):
        for line in manifests.lines(path):
            place = f"{path}:{line.number}"
            try:
                values = parse_object(line.text)
                if lhotse_rows.is_lhotse(values):
                    is_from_lhotse = True
                    builder.add(lhotse_rows.row_of(values, finder, place))
                else:
                    keys.update(dict.fromkeys(values))
                    columns = column_finder.among(tuple(values))
                    row = row_of(values, columns, finder, place)
                    builder.add(row)
                    if row.span and not (columns.offset or columns.end):
                        shortened.append(place)
            except FastfeatError as error:
                builder.fail(place, error)
    what = "Rows with no offset whose duration is less than their file's"
    builder.count(what, shortened, "As in NeMo, the rest of the file is not used.")
    if keys and not is_from_lhotse:
        lhotse_rows.refuse_supervisions(keys, column_finder.among(tuple(keys)), path)
        remark_on_times(tuple(keys), column_finder.require(tuple(keys), path), path, builder)
        column_finder.remark_on_text(tuple(keys), path, builder)


def first_objects(given: CorpusPath) -> list[dict[str, Any]]:
    found = []
    for line in given.first_lines:
        try:
            found.append(parse_object(line))
        except InputError:
            continue
    return found


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = CorpusBuilder()
    add_json_lines(given.path, options, builder)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="json_lines",
    description="JSON Lines, plain or gzipped: NeMo, WeNet, or lhotse's recordings or cuts",
    recognises=lambda given: bool(first_objects(given)),
    read=_read,
    options=COLUMN_OPTIONS,
)
