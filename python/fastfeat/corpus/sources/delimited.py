"""TSV and CSV with a line of column names, such as Common Voice's."""

import contextlib
import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.columns import ColumnFinder, Columns, remark_on_times, row_of
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.manifests import Finder, Line
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions

_SUFFIXES = (".tsv", ".csv", ".tsv.gz", ".csv.gz")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
_DECIMAL_COMMA = re.compile(r"\s*\d+,\d+\s*")
_MOST_TITLE_LINES = 10


def _delimiter_of(header: str) -> str:
    return "\t" if "\t" in header else max(",;|", key=header.count)


def _names_in(header: str) -> tuple[str, ...]:
    return tuple(name.strip('" ') for name in header.split(_delimiter_of(header)))


def _header_of(path: Path, finder: ColumnFinder) -> Line:
    """The first line that names a column of audio, since a title or Excel's sep= may precede it."""
    top = manifests.first_lines(path, _MOST_TITLE_LINES)
    for line in top:
        names = _names_in(line.text)
        if any(map(walking.is_audio_name, names)):  # The rows have begun.
            break
        if finder.among(names).audio:
            return line
    return top[0] if top else Line(1, "")


def _is_saved_with_quotes(path: Path, delimiter: str) -> bool:
    """Spreadsheets and pandas quote each cell that holds a quote, and double that one."""
    has_doubled = False
    with contextlib.suppress(InputError):  # Reading the rows will tell of the damage.
        for line in manifests.lines(path):
            for cell in line.text.split(delimiter) if '"' in line.text else ():
                if quoted := _QUOTED_CELL.fullmatch(cell):
                    has_doubled |= '"' in quoted[1]
                elif '"' in cell:
                    return False
    return has_doubled


def _has_quotes(path: Path, header: str) -> bool:
    """In a TSV they are mostly plain text, and always in Common Voice's, which has client_id."""
    delimiter = _delimiter_of(header)
    if delimiter in ",;" or header.startswith('"'):
        return True
    return "client_id" not in _names_in(header) and _is_saved_with_quotes(path, delimiter)


class _Cells(NamedTuple):
    number: int  # Of the line where they start.
    values: list[str]
    fault: str = ""


def _is_row_of_its_own(line: Line, delimiter: str) -> bool:
    cells = line.text.split(delimiter)
    return len(cells) > 1 and any(map(walking.is_audio_name, cells))


def _swallows_rows(lines: list[Line], delimiter: str) -> bool:
    """A stray quote pairs up with one far below, and the rows between become one cell."""
    return len(lines) > 1 and sum(_is_row_of_its_own(line, delimiter) for line in lines) > 1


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
                if _swallows_rows(taken, delimiter):
                    raise csv.Error(f"one stays open until line {taken[-1].number}")
                yield _Cells(taken[0].number, values)
                taken.clear()
            return
        except csv.Error as error:
            yield _Cells(taken[0].number, [], f"Its quotes do not pair up as in a CSV: {error}.")
            waiting.extendleft(reversed(taken[1:]))
            taken.clear()


def _rows(path: Path, header: Line) -> Iterator[_Cells]:
    """From the header on."""
    lines = itertools.islice(manifests.every_line(path), header.number - 1, None)
    delimiter = _delimiter_of(header.text)
    if _has_quotes(path, header.text):
        rows = _quoted_rows(lines, delimiter)
    else:
        rows = (_Cells(line.number, line.text.split(delimiter)) for line in lines)
    return (row for row in rows if row.fault or "".join(row.values).strip())


def _values(row: _Cells, names: tuple[str, ...], needed: int) -> dict[str, str]:
    if row.fault:
        raise InputError(row.fault)
    if len(row.values) < needed or "".join(row.values[len(names) :]).strip():
        raise InputError(f"The row has {len(row.values)} fields, and the header {len(names)}.")
    return dict(zip(names, row.values, strict=False))


def _with_decimal_points(values: dict[str, str], columns: Columns) -> dict[str, str]:
    """Spreadsheets separate by semicolons just where the comma is the decimal mark."""
    for name in filter(None, (columns.offset, columns.duration, columns.end)):
        if _DECIMAL_COMMA.fullmatch(values[name]):
            values[name] = values[name].replace(",", ".")
    return values


def add_table(path: Path, options: SourceOptions, builder: CorpusBuilder) -> None:
    column_finder, finder = ColumnFinder(options), Finder.beside(path)
    header = _header_of(path, column_finder)
    rows = _rows(path, header)
    names = tuple(name.strip() for name in next(rows, _Cells(1, [])).values)
    columns = column_finder.require(names, path)
    column_finder.remark_on_text(names, path, builder)
    remark_on_times(names, columns, path, builder)
    if columns.offset is None:  # Then a duration describes the file, and is often rounded.
        columns = columns._replace(duration=None)
    for name in filter(None, columns):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Rename one.")
    # Editors trim the empty fields at a line's end, which is no loss if we do not use them.
    needed = 1 + max(names.index(name) for name in columns if name)
    has_decimal_commas = _delimiter_of(header.text) == ";"
    with builder.failing_alone(str(path)):
        for row in rows:
            if tuple(row.values) == names:  # Tables that were joined with `cat`.
                continue
            place = f"{path}:{row.number}"
            with builder.failing_alone(place):
                values = _values(row, names, needed)
                if has_decimal_commas:
                    values = _with_decimal_points(values, columns)
                builder.add(row_of(values, columns, finder, place))


def has_column(given: CorpusPath, names: set[str]) -> bool:
    """Any of them."""
    return any(names.intersection(_names_in(header)) for header in given.first_lines[:1])


def _recognises(given: CorpusPath) -> bool:
    if not given.first_lines:
        return False
    header = given.first_lines[0]
    if given.path.name.lower().endswith(_SUFFIXES):
        # One column of paths with no name is a list, as a spreadsheet saves it.
        return len(_names_in(header)) > 1 or not walking.is_audio_name(header)
    is_names = not re.search(r"[./{]", header)
    return is_names and bool(ColumnFinder(SourceOptions()).among(_names_in(header)).audio)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = CorpusBuilder()
    add_table(given.path, options, builder)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source(
    name="delimited",
    description="a TSV or CSV file whose first line names its columns",
    recognises=_recognises,
    read=_read,
    options=COLUMN_OPTIONS,
)
