"""Kaldi's numbers, vectors of integers and tokens, binary and text."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import MAX_LINE, SPACES, decode, encode
from fastfeat.io.objects.arrays import no_object, parse_numbers, read_bracketed
from fastfeat.io.streams import Reader, next_byte, read_array, read_exactly, skip_spaces

Ints = NDArray[np.int32]

INT = np.dtype("<i4")
# In tables, each integer follows its size in bytes.
_MARKED_INT = np.dtype([("size", "i1"), ("value", "<i4")])


def starts_binary(file: Reader) -> bool:
    """Consume the mark of a binary object, if it is there."""
    if next_byte(file) != b"\0":
        return False
    if (mark := read_exactly(file, 2)) != b"\0B":
        raise no_object(mark + file.peek(1))
    return True


def read_binary_int(file: Reader) -> int:
    data = read_exactly(file, 5)
    if data[0] not in (4, 252):  # Unsigned types give their size negated.
        raise no_object(data, "32-bit integer")
    return int.from_bytes(data[1:], "little", signed=True)


def read_binary_float(file: Reader) -> float:
    size = read_exactly(file, 1)
    if size not in (b"\4", b"\10"):
        raise no_object(size + file.peek(1), "number")
    return struct.unpack("<f" if size == b"\4" else "<d", read_exactly(file, size[0]))[0]


def read_words(file: Reader) -> list[bytes]:
    """The rest of the line."""
    line = file.readline(MAX_LINE)
    if b"\0" in line or len(line) == MAX_LINE:
        raise no_object(line, "line of text")
    if b"\r" in line.strip():
        raise InputError("The lines end in carriage returns alone. Save the file with LF or CRLF.")
    return line.split()


def to_ints(values: Any) -> Ints:
    array = np.asarray(values)
    if array.size and (array.dtype.kind not in "iu" or (array.astype(INT) != array).any()):
        raise InputError("Kaldi's integers must be whole numbers that fit in 32 bits.")
    return array.astype(INT)


def read_marked_ints(file: Reader, per_item: int = 1) -> Ints:
    marked = read_array(file, (read_binary_int(file) * per_item,), _MARKED_INT)
    if (marked["size"] != 4).any():
        raise InputError("This is not a vector of 32-bit integers.")
    return marked["value"].copy()


def read_int_vector(file: Reader) -> Ints:
    if starts_binary(file):
        return read_marked_ints(file)
    bracketed = skip_spaces(file, b" \t") == b"["
    words = read_bracketed(file).split() if bracketed else read_words(file)
    return to_ints(parse_numbers(words, int))


def read_packed_ints(file: Reader, binary: bool, most_text_bytes: float = np.inf) -> Ints:
    """The form that a vector of integers has outside tables."""
    if binary:
        return read_array(file, (read_binary_int(file),), INT)
    return to_ints(parse_numbers(read_bracketed(file, most_text_bytes).split(), int))


def read_number(file: Reader, kind: type) -> Any:
    if starts_binary(file):
        return read_binary_int(file) if kind is int else read_binary_float(file)
    return _only(parse_numbers(read_words(file), kind))


def read_tokens(file: Reader) -> list[str]:
    return [decode(word) for word in read_words(file)]


def read_token(file: Reader) -> str:
    return _only(read_tokens(file))


def _only(values: list[Any]) -> Any:
    if len(values) != 1:
        raise InputError(f"Expected one value after the key, but found {len(values)}.")
    return values[0]


def _spell_ints(values: Ints) -> str:
    return "%d " * len(values) % tuple(values.tolist())


def _marked(*values: list[int] | Ints) -> NDArray[Any]:
    marked = np.empty(sum(map(len, values)), _MARKED_INT)
    marked["size"], marked["value"] = 4, np.concatenate(values)
    return marked.view(np.uint8)


def encode_int_vector(values: Ints, text: bool) -> list[Any]:
    if text:
        return [f"{_spell_ints(values)}\n".encode()]
    return [b"\0B", _marked([len(values)], values)]


def encode_int_pairs(pairs: Ints, text: bool) -> list[Any]:
    if text:
        return [f"{'; '.join(map(_spell_ints, pairs))}\n".encode()]
    return [b"\0B", _marked([len(pairs)], pairs.ravel())]


def encode_packed_ints(values: Ints, text: bool) -> list[Any]:
    if text:
        return [f"[ {_spell_ints(values)}]\n".encode()]
    return [b"\0B\4" + struct.pack("<i", len(values)), values]


def encode_int(value: int, text: bool) -> list[Any]:
    number = to_ints([value])
    return [f"{number[0]} \n".encode()] if text else [b"\0B", _marked(number)]


def encode_float(value: float, text: bool, dtype: np.dtype[Any]) -> list[Any]:
    number = np.array(value, dtype)
    if text:
        return [f"{float(number):.7g} \n".encode()]
    return [b"\0B" + bytes([dtype.itemsize]) + number.tobytes()]


MAX_TOKEN_BYTES = 1 << 16
_NOT_IN_TOKENS = frozenset(SPACES + "\x7f" + "".join(map(chr, range(32))))


def encode_token(token: object, what: str = "token") -> bytes:
    if not isinstance(token, str) or not token or not _NOT_IN_TOKENS.isdisjoint(token):
        raise InputError(
            f"A {what} must be text without spaces or control characters, but this is {token!r}."
        )
    if len(encoded := encode(token)) > MAX_TOKEN_BYTES:
        raise InputError(f"A {what} has {len(encoded)} bytes; the limit is {MAX_TOKEN_BYTES}.")
    return encoded
