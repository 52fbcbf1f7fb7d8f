"""Text files, however people saved them, and the tables in which we report.

This is the one place that knows of encodings, byte order marks and line ends.
"""

import codecs
import functools
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from fastfeat._base.errors import InputError, located
from fastfeat._base.locations import open_stream

StrPath = str | os.PathLike[str]

# Only ASCII white space separates: an ideographic or no-break space is part of a word.
SPACES = " \t\n\r\f\v"
BOM = codecs.BOM_UTF8
MAX_LINE = 1 << 28

_SEPARATOR = re.compile(f"[{SPACES}]+")
_MARK = "\ufeff"
_BEFORE_TEXT = SPACES + _MARK
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?", re.ASCII)


def encode(text: str) -> bytes:
    """Bytes that were not UTF-8 come back as they were, so old corpora pass through whole."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fields(line: str, splits: int = -1) -> list[str]:
    if line.isprintable():  # Python would also split at other spaces and at control characters.
        return line.split(None, splits)
    line = line.strip(SPACES)
    return _SEPARATOR.split(line, maxsplit=max(splits, 0)) if line else []


def key_and_rest(line: str) -> tuple[str, str]:
    parts = fields(line, 1)
    return parts[0], parts[1].rstrip(SPACES) if len(parts) > 1 else ""


def in_byte_order(keys: Iterable[str]) -> list[str]:
    """Sorted as Kaldi sorts, whatever the locale."""
    keys = list(keys)
    return sorted(keys, key=None if "".join(keys).isascii() else encode)


def without_bom(data: bytes) -> bytes:
    return data.removeprefix(BOM)


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def first_stray_line(text: str) -> int | None:
    """The number of the first line that was not UTF-8."""
    stray = None if text.isascii() else _STRAY_BYTE.search(text)
    return text.count("\n", 0, stray.start()) + 1 if stray else None


def _not_text(place: str) -> InputError:
    return InputError(
        f"{place}: this is binary data or UTF-16, where lines of text were expected. "
        "Save text files as UTF-8."
    )


def text_of(data: bytes, name: str, *, strict: bool = False, utf16: bool = False) -> str:
    """A whole document, with no byte order marks and with \\n between its lines.

    If `strict`, bytes that are not UTF-8 are refused. `utf16` is for the formats whose own programs
    save that, with its mark, as Praat does.
    """
    try:
        text = data.decode("utf-16") if utf16 and is_utf16(data) else decode(data)
    except UnicodeError:
        raise InputError(f"{name} is neither UTF-8 nor UTF-16. Save it as UTF-8.") from None
    if "\0" in text:
        raise _not_text(name)
    text = text.replace(_MARK, "").replace("\r\n", "\n").replace("\r", "\n")
    if strict and (number := first_stray_line(text)):
        raise InputError(f"{name}:{number}: this is not UTF-8. Save the file as that.")
    return text


def read_text(path: StrPath, *, strict: bool = False, utf16: bool = False) -> str:
    """As `text_of`."""
    try:
        with open_stream(os.fspath(path)) as file:
            return text_of(file.read(), os.fspath(path), strict=strict, utf16=utf16)
    except OSError as error:
        raise located(os.fspath(path), error) from None


def text_stream(stream: IO[bytes]) -> io.TextIOWrapper:
    """For a document that is too large to hold whole."""
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")


def stream_lines(
    stream: IO[bytes], name: str, *, verbatim: bool = False, limit: int = MAX_LINE
) -> Iterator[tuple[int, str]]:
    """Yield the number and the text, from its first word on, of each line that is not blank.

    If `verbatim`, blank lines and leading spaces are kept. `limit` is in characters a line.
    """
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
    # Joining files with `cat` leaves byte order marks on later lines too.
    skipped = _MARK if verbatim else _BEFORE_TEXT
    try:
        for number, line in enumerate(iter(functools.partial(text.readline, limit), ""), 1):
            if "\0" in line:
                raise _not_text(f"{name}:{number}")
            if len(line) == limit:
                raise InputError(
                    f"{name}:{number}: the line is over the limit of {limit:,} characters."
                )
            if line := line.lstrip(skipped):
                yield number, line.rstrip("\n")
    finally:
        if not stream.closed:
            text.detach()


def file_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    try:
        with open_stream(os.fspath(path)) as stream:
            yield from stream_lines(stream, os.fspath(path))
    except OSError as error:
        raise located(os.fspath(path), error) from None


def _cell(value: object, delimiter: str) -> str:
    text = "" if value is None else str(value)
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text  # Which tells a spreadsheet that this is text.
    # Before Python 3.13, the csv module leaves a carriage return bare if lines end in \n.
    if delimiter in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def table_text(
    header: Sequence[str] | None,
    rows: Iterable[Sequence[object]],
    delimiter: str = "\t",
    line_end: str = "\n",
) -> str:
    """A TSV or CSV report, in which no cell becomes a formula, a further cell or a further row."""
    lines = [header, *rows] if header else rows
    return "".join(
        delimiter.join([_cell(each, delimiter) for each in line]) + line_end for line in lines
    )
