"""Finds the lines and words of a text file with numpy, many at a time, without a Python loop."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.textfile import SPACES

Ids = NDArray[Any]  # Of bytes, which sort as Kaldi sorts.
Offsets = NDArray[Any]  # Of integers.

_BATCH = 1 << 12
_PIECE = 1 << 20
# An array is as wide as its longest word, so one absurd word must not set the width for all.
_WIDTHS = (16, 32, 64, 128, 256)
_IS_SPACE = np.isin(np.arange(256), list(SPACES.encode()))


def batches(size: int) -> Iterator[slice]:
    return (slice(at, at + _BATCH) for at in range(0, size, _BATCH))


def line_starts(content: bytes) -> Offsets:
    """The offset of each line, and last the one at which a further line would start."""
    text = np.frombuffer(content, np.uint8)
    kind = np.int32 if len(text) < 2**30 else np.int64  # Half the memory.
    found: list[Offsets] = [np.zeros(1, kind)]
    for at in range(0, len(text), _PIECE):
        newlines = np.flatnonzero(text[at : at + _PIECE] == ord("\n"))
        found.append((newlines + at + 1).astype(kind))
    return np.concatenate(found)


def _rows(content: bytes, starts: Offsets, width: int) -> NDArray[np.uint8]:
    """The `width` bytes from each start, with zeros past the content's end."""
    is_near_end = starts > len(content) - width
    if is_near_end.all():
        rows = np.zeros(len(starts), f"S{width}")
    else:
        runs: Ids = np.ndarray(len(content) - width + 1, f"S{width}", content, strides=(1,))
        rows = runs[np.where(is_near_end, 0, starts)]
    rows[is_near_end] = [content[start:] for start in starts[is_near_end]]
    return rows.view(np.uint8).reshape(-1, width)


def _is_within(lengths: Offsets, width: int) -> NDArray[np.bool_]:
    return np.arange(width, dtype=np.int16) < lengths.astype(np.int16)[:, None]


def _words_of_width(content: bytes, starts: Offsets, width: int) -> Ids | None:
    """None if one is too long."""
    letters = _rows(content, starts, width)
    is_space = (letters == ord(" ")) | (letters - ord("\t") <= ord("\r") - ord("\t"))
    lengths = is_space.argmax(axis=1)
    if not is_space[np.arange(len(starts)), lengths].all():
        return None
    letters *= _is_within(lengths, width)
    return letters.view(f"S{width}")[:, 0].astype(f"S{max(lengths.max(), 1)}")


def words_at(content: bytes, starts: Offsets, ends: Offsets) -> Ids:
    """The word that begins at each start. It is empty at the end of a line."""
    parts: list[Ids] = [np.empty(0, "S1")]
    for batch in batches(len(starts)):
        tries = (_words_of_width(content, starts[batch], width) for width in _WIDTHS)
        words = next((each for each in tries if each is not None), None)
        if words is None:
            spans = zip(starts[batch], ends[batch], strict=True)
            words = np.array([b"".join(content[a:b].split(None, 1)[:1]) for a, b in spans], object)
        parts.append(words)
    return np.concatenate(parts)


def _past_spaces(content: bytes, starts: Offsets, limits: Offsets) -> Offsets:
    """From each start, the first place that is no space, or else its limit."""
    text, places = np.frombuffer(content, np.uint8), starts.copy()
    moving = np.flatnonzero(_IS_SPACE[text[places]] & (places != limits))
    while len(moving):
        places[moving] += 1
        moving = moving[_IS_SPACE[text[places[moving]]] & (places[moving] != limits[moving])]
    return places


def after_words(content: bytes, starts: Offsets, words: Ids, ends: Offsets) -> Offsets:
    """Where the next word begins, or else the newline."""
    if words.dtype == object:
        lengths = np.fromiter(map(len, words), np.intp)
    else:
        lengths = np.count_nonzero(words.view(np.uint8).reshape(-1, words.itemsize), axis=1)
    return _past_spaces(content, starts + lengths, ends - 1)


def gathered(content: bytes, starts: Offsets, ends: Offsets) -> Iterator[bytes]:
    """The spans, joined a batch at a time."""
    for batch in batches(len(starts)):
        lengths = ends[batch] - starts[batch]
        width = int(lengths.max())
        if width <= _WIDTHS[-1]:
            yield _rows(content, starts[batch], width)[_is_within(lengths, width)].tobytes()
        else:
            spans = zip(starts[batch].tolist(), ends[batch].tolist(), strict=True)
            yield b"".join([content[start:end] for start, end in spans])


def sorted_order(words: Ids) -> Offsets:
    """Stable. Short words are compared as numbers, eight bytes at a time, which is faster."""
    if (words[:-1] <= words[1:]).all():
        return np.arange(len(words))
    if words.dtype == object or words.itemsize > 32:
        return np.argsort(words, kind="stable")
    numbers = words.astype(f"S{-(-words.itemsize // 8) * 8}").view(">u8").reshape(len(words), -1)
    return np.lexsort(numbers.T[::-1].astype(np.uint64, order="C"))
