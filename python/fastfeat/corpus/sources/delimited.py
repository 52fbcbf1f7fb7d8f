"""TSV and CSV with a line of column names, such as Common Voice's."""

import contextlib
import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.columns import Columns, RowReader, Values, columns_among
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.manifests import Line
from fastfeat.corpus.sources.rows import CorpusBuilder
from fastfeat.corpus.sources.settings import COLUMN_OPTIONS, SourceOptions
from fastfeat.corpus.sources.times import Times

_SUFFIXES = (".tsv", ".csv", ".tsv.gz", ".csv.gz")
_QUOTED_CELL = re.compile(r'"([^"]*(?:""[^"]*)*)"')
_DECIMAL_COMMA = re.compile(r"\s*\d+,\d+\s*")
_MOST_TITLE_LINES = 10
_MOST_LINES_IN_A_CELL = 1000
_ROWS_TO_JUDGE_BY = 20


def _delimiter_of(header: str) -> str:
    return "\t" if "\t" in header else max(",;|", key=header.count)


def names_in(header: str) -> tuple[str, ...]:
    return tuple(name.strip('" ') for name in header.split(_delimiter_of(header)))


def _header_of(path: str, reader: RowReader) -> Line:
    """The first line that names a column of audio, since a title or Excel's sep= may precede it."""
    top, _ = manifests.first_lines(path, _MOST_TITLE_LINES)
    for line in top:
        names = names_in(line.text)
        if any(map(walking.is_audio_name, names)):  # The rows have begun.
            break
        if columns_among(names, reader.chosen).audio:
            return line
    return top[0] if top else Line(1, "")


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


def _body(path: str, header: Line) -> Iterator[Line]:
    """From the header on."""
    return itertools.islice(manifests.every_line(path), header.number - 1, None)


def _is_saved_with_quotes(path: str, header: Line) -> bool:
    """Spreadsheets and pandas quote just the cells that hold a quote, a tab or a line break.

    Common Voice, whose tables have client_id, has sentences that only look so.
    """
    delimiter, width = _delimiter_of(header.text), len(names_in(header.text))
    cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"\n{re.escape(delimiter)}]*)'
    record = re.compile(rf"{cell}(?:{re.escape(delimiter)}{cell})*")
    open_lines: list[Line] = []
    quotes, is_needed = 0, False
    with contextlib.suppress(InputError):  # Reading the rows will tell of any damage.
        for line in _body(path, header):
            if not (quotes := quotes + line.text.count('"')):
                continue
            open_lines.append(line)
            if quotes % 2 and len(open_lines) < _MOST_LINES_IN_A_CELL:
                continue
            text = "\n".join(each.text for each in open_lines)
            if not record.fullmatch(text) or _swallows_rows(open_lines, delimiter):
                return False
            quoted = "".join(_QUOTED_CELL.findall(text))
            is_whole_row = _QUOTED_CELL.sub("", text).count(delimiter) + 1 == width
            is_needed |= is_whole_row and ("\n" in quoted or delimiter in quoted)
            is_needed |= '"' in quoted and "client_id" not in header.text
            quotes, open_lines = 0, []
    return is_needed and not open_lines


def _rows(path: str, header: Line) -> Iterator[_Cells]:
    """From the header on. In a TSV, quotes are mostly plain text."""
    lines, delimiter = _body(path, header), _delimiter_of(header.text)
    if delimiter in ",;" or header.text.startswith('"') or _is_saved_with_quotes(path, header):
        rows = _quoted_rows(lines, delimiter)
    else:
        rows = (_Cells(line.number, line.text.split(delimiter)) for line in lines)
    return (row for row in rows if row.fault or "".join(row.values).strip())


def _values(row: _Cells, names: tuple[str, ...], widths: range) -> dict[str, str]:
    """A delimiter in an unquoted text would shift what follows it, even if only into a blank."""
    if row.fault:
        raise InputError(row.fault)
    if len(row.values) not in widths or "".join(row.values[len(names) :]).strip():
        raise InputError(f"The row has {len(row.values)} fields, and the header {len(names)}.")
    return dict(zip(names, row.values, strict=False))


def _with_decimal_points(values: dict[str, str], columns: Columns) -> dict[str, str]:
    """Spreadsheets separate by semicolons just where the comma is the decimal mark."""
    for time in filter(None, columns.times):
        if _DECIMAL_COMMA.fullmatch(values[time.column]):
            values[time.column] = values[time.column].replace(",", ".")
    return values


def _table_columns(path: str, names: tuple[str, ...], reader: RowReader) -> Columns:
    columns = reader.require(names)
    columns.times.require_whole(path)
    if not (columns.times.start or columns.times.end):  # Then a duration describes the file.
        columns = columns._replace(times=Times())
    for name in columns.by_role().values():
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Rename one.")
    return columns


def add_table(path: str, reader: RowReader, builder: CorpusBuilder) -> None:
    builder.note_input(path)
    header = _header_of(path, reader)
    rows = _rows(path, header)
    top = [name.strip() for name in next(rows, _Cells(1, [])).values]
    names = tuple(top[: max((at + 1 for at, name in enumerate(top) if name), default=0)])
    columns = _table_columns(path, names, reader)
    # Editors trim the empty fields at a line's end, which is no loss if we do not use them.
    needed = 1 + max(map(names.index, columns.by_role().values()))
    has_decimal_commas = _delimiter_of(header.text) == ";"

    def placed_values() -> Iterator[tuple[str, Values]]:
        first = list(itertools.islice(rows, _ROWS_TO_JUDGE_BY))
        # Some programs end every row, but not the header, with a delimiter.
        padded = min((len(row.values) for row in first if row.values), default=0)
        is_padded = len(first) > 1 or len(names) == 1 or names[-1] == columns.text
        widths = range(needed, max(len(top), padded * is_padded) + 1)
        for row in itertools.chain(first, rows):
            if row.values == top:  # Tables that were joined with `cat`.
                continue
            try:
                values = _values(row, names, widths)
            except InputError as error:
                builder.fail(f"{path}:{row.number}", error)
                continue
            if has_decimal_commas:
                values = _with_decimal_points(values, columns)
            yield f"{path}:{row.number}", values

    reader.add(placed_values(), columns)
    reader.finish(columns)


def _recognises(given: CorpusPath) -> bool:
    if not given.first_lines:
        return False
    header = given.first_lines[0]
    if given.name.endswith(_SUFFIXES):
        # One column of paths with no name is a list, as a spreadsheet saves it.
        return len(names_in(header)) > 1 or not walking.is_audio_name(header)
    is_names = not re.search(r"[./{]", header)
    return is_names and bool(columns_among(names_in(header), {}).audio)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder = given.builder(options)
    add_table(given.path, RowReader(given.path, options, builder), builder)
    return builder.build()


SOURCE = Source(
    name="delimited",
    description="a TSV or CSV file whose first line names its columns",
    recognises=_recognises,
    read=_read,
    options=COLUMN_OPTIONS,
)
