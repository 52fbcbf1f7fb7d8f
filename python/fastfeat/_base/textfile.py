"""Lines and fields of Kaldi's text files, however people saved them."""

import functools
import io
import os
import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from fastfeat._base.errors import InputError, located

StrPath = str | os.PathLike[str]

# Only ASCII white space separates: an ideographic or no-break space is part of a word.
SPACES = " \t\n\r\f\v"
_SEPARATOR = re.compile(f"[{SPACES}]+")
_BEFORE_TEXT = SPACES + "\ufeff"
MAX_LINE = 1 << 28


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


def stream_lines(stream: BinaryIO, name: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the text, from its first word on, of each line that is not blank."""
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")
    try:
        for number, line in enumerate(iter(functools.partial(text.readline, MAX_LINE), ""), 1):
            if "\0" in line or len(line) == MAX_LINE:
                raise InputError(
                    f"{name}:{number}: this is binary data or UTF-16, where lines of text "
                    "were expected. Save text files as UTF-8."
                )
            # Joining files with `cat` leaves byte order marks on later lines too.
            if line := line.lstrip(_BEFORE_TEXT):
                yield number, line.rstrip("\n")
    finally:
        if not stream.closed:
            text.detach()


def file_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    try:
        with open(path, "rb") as stream:
            yield from stream_lines(stream, os.fspath(path))
    except OSError as error:
        raise located(os.fspath(path), error) from None
