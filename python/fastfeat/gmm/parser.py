"""The tokens, numbers and arrays that Kaldi's model files are made of, binary or text."""

import io
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from fastfeat._base.errors import InputError, located
from fastfeat._base.textfile import StrPath, decode, without_bom
from fastfeat.io.objects import arrays, scalars
from fastfeat.io.streams import READ_ERRORS, Reader, open_file, read_array, skip_spaces
from fastfeat.io.tables.entries import read_word

T = TypeVar("T")

_MARKED_INT = np.dtype([("size", "i1"), ("value", "<i4")])
# Text is slow to parse and shrinks a thousandfold in a zip. These are in bytes, and in numbers
# for a whole file: a model of 400,000 Gaussians in 40 dimensions has 33 million.
_LARGEST_TEXT_ARRAY, _MOST_TEXT_NUMBERS = 4 << 20, 40_000_000


class Parser:
    def __init__(self, file: Reader) -> None:
        self._file = file
        self.binary = scalars.starts_binary(file)
        self._text_numbers = 0

    def token(self) -> str:
        if not skip_spaces(self._file):
            raise InputError("The file is cut short.")
        word = read_word(self._file)
        self._file.read(1)
        return decode(without_bom(word))

    def expect(self, *choices: str) -> str:
        # A model has thousands of tokens, and nearly all are the first choice as Kaldi writes it.
        if self._file.peek(1).startswith(usual := f"{choices[0]} ".encode()):
            self._file.read(len(usual))
            return choices[0]
        if (token := self.token()) not in choices:
            cause = "corrupt or of another kind" if self._file.peek(1) else "cut short"
            raise InputError(
                f"Expected {' or '.join(choices)}, but found {token[:40]!r}: the file is {cause}."
            )
        return token

    def integer(self) -> int:
        if self.binary:
            return scalars.read_binary_int(self._file)
        return int(
            scalars.to_ints(arrays.parse_numbers([self.token().encode(errors="replace")], int))[0]
        )

    def count(self) -> int:
        if (count := self.integer()) < 0:
            raise InputError("A count is negative: the file is corrupt.")
        return count

    def number(self) -> float:
        if self.binary:
            return scalars.read_binary_float(self._file)
        return arrays.parse_numbers([self.token().encode(errors="replace")], float)[0]

    def integers(self) -> list[int]:
        values = scalars.read_packed_ints(self._file, self.binary, _LARGEST_TEXT_ARRAY)
        return (values if self.binary else self._counted(values)).tolist()

    def _counted(self, values: arrays.Array) -> arrays.Array:
        self._text_numbers += values.size
        if self._text_numbers > _MOST_TEXT_NUMBERS:
            raise InputError(
                f"The file has over {_MOST_TEXT_NUMBERS:,} numbers as text. Store it in binary."
            )
        return values

    def integer_rows(self, rows: int, columns: int) -> list[list[int]]:
        """Many calls of `integer` at once."""
        if not self.binary:
            return [[self.integer() for _ in range(columns)] for _ in range(rows)]
        marked = read_array(self._file, (rows, columns), _MARKED_INT)
        if (marked["size"] != 4).any():
            raise InputError("A table of integers is corrupt.")
        return marked["value"].tolist()

    def array(self, rank: int) -> arrays.Array:
        if not self.binary:
            return self._counted(
                arrays.read_text_array(self._file, arrays.FLOAT, rank, _LARGEST_TEXT_ARRAY)
            )
        if (array := arrays.read_binary_array(self._file)).ndim != rank:
            raise InputError("A vector stands where a matrix belongs, or the reverse.")
        return array


def parse_file(path: StrPath, parse: Callable[[Parser], T]) -> T:
    try:
        with open_file(str(path)) as file:
            return parse(Parser(file))
    except READ_ERRORS as error:
        raise located(str(path), error) from None


def parse_bytes(data: bytes, name: str, parse: Callable[[Parser], T]) -> T:
    """`name` is for messages."""
    try:
        return parse(Parser(io.BufferedReader(cast(io.RawIOBase, io.BytesIO(data)))))
    except READ_ERRORS as error:
        raise located(name, error) from None
