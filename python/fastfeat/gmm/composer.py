"""Writes what `parser` reads, in Kaldi's binary form."""

import struct
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastfeat.io.objects import arrays

T = TypeVar("T")

_BINARY = b"\0B"


class Composer:
    def __init__(self) -> None:
        self.data = bytearray(_BINARY)

    def token(self, token: str) -> None:
        self.data += f"{token} ".encode()

    def integer(self, *values: int) -> None:
        for value in values:
            self.data += struct.pack("<bi", 4, value)

    def unsigned(self, value: int) -> None:
        self.data += struct.pack("<bI", -4, value)

    def number(self, value: float) -> None:
        self.data += struct.pack("<bf", 4, value)

    def integers(self, values: Sequence[int]) -> None:
        self.data += struct.pack(f"<bi{len(values)}i", 4, len(values), *values)

    def array(self, values: ArrayLike) -> None:
        header, body = arrays.encode_array(np.ascontiguousarray(values, arrays.FLOAT), False)
        self.data += header.removeprefix(_BINARY) + body.tobytes()


def compose(write: Callable[[Composer, T], None], value: T) -> bytes:
    """A whole file."""
    out = Composer()
    write(out, value)
    return bytes(out.data)
