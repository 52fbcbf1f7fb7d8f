"""TSV and CSV with a line of column names, such as Common Voice's."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests
from fastfeat.corpus.sources.columns import ColumnFinder, row_of
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.manifests import Finder, Line
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

_SUFFIXES = (".tsv", ".csv", ".tsv.gz", ".csv.gz")


class _Dialect(NamedTuple):
    delimiter: str
    has_quotes: bool


def _dialect_of(header: str) -> _Dialect:
    """In a TSV, quotes are plain text unless the header itself is quoted."""
    delimiter = "\t" if "\t" in header else max(",;|", key=header.count)
    return _Dialect(delimiter, delimiter in ",;" or header.startswith('"'))


def _names_in(header: str) -> tuple[str, ...]:
    return tuple(name.strip('" ') for name in header.split(_dialect_of(header).delimiter))


class _Cells(NamedTuple):
    number: int  # Of the line where they start.
    values: list[str]
    fault: str = ""


def _quoted_rows(lines: Iterator[Line], delimiter: str) -> Iterator[_Cells]:
    """A quote that never closes spoils only its own line: the lines after it are read again."""
    waiting: deque[Line] = deque()
    taken: list[Line] = []

    def feed() -> Iterator[str]:
        while line := (waiting.popleft() if waiting else next(lines, None)):
            taken.append(line)
            yield line.text + "\n"

    while True:
        try:
            for values in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=True
            ):
                yield _Cells(taken[0].number, values)
                taken.clear()
            return
        except csv.Error as error:
            yield _Cells(taken[0].number, [], f"Its quotes do not pair up as in a CSV: {error}.")
            waiting.extendleft(reversed(taken[1:]))
            taken.clear()


def _rows(path: Path, dialect: _Dialect) -> Iterator[_Cells]:
    lines = manifests.every_line(path)
    if dialect.has_quotes:
        rows = _quoted_rows(lines, dialect.delimiter)
    else:
        rows = (_Cells(line.number, line.text.split(dialect.delimiter)) for line in lines)
    return (row for row in rows if row.fault or "".join(row.values).strip())


def _values(row: _Cells, names: tuple[str, ...], needed: int) -> dict[str, str]:
    if row.fault:
        raise InputError(row.fault)
    if len(row.values) < needed or "".join(row.values[len(names) :]).strip():
        raise InputError(f"The row has {len(row.values)} fields, and the header {len(names)}.")
    return dict(zip(names, row.values, strict=False))


def add_table(path: Path, options: SourceOptions, builder: CorpusBuilder) -> None:
    first_lines = CorpusPath(path).first_lines
    rows = _rows(path, _dialect_of(first_lines[0] if first_lines else ""))
    names = tuple(name.strip() for name in next(rows, _Cells(1, [])).values)
    column_finder, finder = ColumnFinder(options), Finder.beside(path)
    columns = column_finder.require(names, path)
    column_finder.remark_on_text(names, path, builder)
    if columns.offset is None:  # Then a duration describes the file, and is often rounded.
        columns = columns._replace(duration=None)
    for name in filter(None, columns):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Rename one.")
    # Editors trim the empty fields at a line's end, which is no loss if we do not use them.
    needed = 1 + max(names.index(name) for name in columns if name)
    with builder.failing_alone(str(path)):
        for row in rows:
            if tuple(row.values) == names:  # Tables that were joined with `cat`.
                continue
            place = f"{path}:{row.number}"
            with builder.failing_alone(place):
                builder.add(row_of(_values(row, names, needed), columns, finder, place))


def has_column(given: CorpusPath, names: set[str]) -> bool:
    """Any of them."""
    return any(names.intersection(_names_in(header)) for header in given.first_lines[:1])


def _recognises(given: CorpusPath) -> bool:
    if not given.first_lines:
        return False
    header = given.first_lines[0]
    if given.path.name.lower().endswith(_SUFFIXES):
        return True
    is_names = not re.search(r"[./{]", header)
    return is_names and bool(ColumnFinder(SourceOptions()).among(_names_in(header)).audio)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = CorpusBuilder()
    add_table(given.path, options, builder)
    return builder.build()


SOURCE = Source(
    name="delimited",
    description="a TSV or CSV file whose first line names its columns",
    recognises=_recognises,
    read=_read,
    options=COLUMN_OPTIONS,
)
