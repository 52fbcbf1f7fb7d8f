"""One file of a data directory, held as its bytes and an index, so that millions of lines fit."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base import files
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import decode, file_lines

Ids = NDArray[Any]  # Of bytes, which sort as Kaldi sorts.
Mask = NDArray[np.bool_]

_BATCH = 1 << 12
# An array is as wide as its longest id, so one absurd id must not set the width for all.
_WIDEST_ARRAY = 256
_UNTIDY = (b"\r", b"\0", b"\xef\xbb\xbf")


def id_array(ids: Iterable[bytes]) -> Ids:
    remaining = iter(ids)
    parts = [np.empty(0, "S1")]
    while batch := list(islice(remaining, _BATCH)):
        width = max(map(len, batch))
        parts.append(np.array(batch, f"S{width}" if width <= _WIDEST_ARRAY else object))
    return np.concatenate(parts)


def as_text(ids: Ids) -> list[str]:
    return list(map(decode, ids.tolist()))


def starts_of_runs(ids: Ids) -> Mask:
    """Where an id differs from the one before it."""
    starts = np.ones(len(ids), bool)
    starts[1:] = ids[1:] != ids[:-1]
    return starts


def distinct(ids: Ids) -> Ids:
    """Sorted. Equal ids mostly stand together, which leaves little to sort."""
    return np.unique(ids[starts_of_runs(ids)])


def rows_of(ids: Ids, ordered: Ids) -> NDArray[np.intp]:
    """Each id's place among sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(ids), -1)
    rows = np.searchsorted(ordered, ids).clip(max=len(ordered) - 1)
    return np.where(ordered[rows] == ids, rows, -1)


def joined(lines: Iterable[bytes]) -> bytes:
    """Unlike bytes.join, this does not hold all the lines at once."""
    buffer = io.BytesIO()
    buffer.writelines(lines)
    return buffer.getvalue()


def _line_ends(content: bytes) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1


def tidy_content(path: Path) -> bytes:
    """The file with each line starting at its id and ending in a newline."""
    with files.blaming(path):
        content = path.read_bytes()
    if content.endswith(b"\n") and not any(mark in content for mark in _UNTIDY):
        starts = np.append(0, _line_ends(content)[:-1])
        if (np.frombuffer(content, np.uint8)[starts] > ord(" ")).all():
            return content
    return files.join_lines(line for _, line in file_lines(path))


@dataclass(frozen=True)
class IdFile:
    """Lines sorted by id. Of those that share an id, the first is kept."""

    path: Path
    content: bytes
    ids: Ids
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    conflicts: tuple[str, ...] = ()  # The ids that also had a different line.

    @classmethod
    def read(cls, path: Path) -> "IdFile":
        return cls.of(path, tidy_content(path))

    @classmethod
    def of(cls, path: Path, content: bytes) -> "IdFile":
        """From tidy content."""
        ends = _line_ends(content)
        starts = np.append(0, ends)[:-1]
        ids = id_array(line.split(None, 1)[0] for line in io.BytesIO(content))
        order = np.argsort(ids, kind="stable")
        return cls(path, content, ids[order], starts[order], ends[order])._without_repeats()

    def _without_repeats(self) -> "IdFile":
        is_first = starts_of_runs(self.ids)
        if is_first.all():
            return self
        firsts, repeats = self.take(is_first), self.take(~is_first)
        originals = firsts.take(rows_of(repeats.ids, firsts.ids))
        pairs = zip(originals.lines(), repeats.lines(), strict=True)
        differs = np.fromiter((first.split() != repeat.split() for first, repeat in pairs), bool)
        return replace(firsts, conflicts=tuple(as_text(distinct(repeats.ids[differs]))))

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Any) -> "IdFile":
        """The lines at an index, a mask or a slice."""
        return IdFile(self.path, self.content, self.ids[rows], self.starts[rows], self.ends[rows])

    def has(self, ids: Ids) -> Mask:
        return rows_of(ids, self.ids) >= 0

    def only(self, ids: Ids) -> "IdFile":
        """The lines of those of some sorted, distinct ids that are here."""
        rows = rows_of(ids, self.ids)
        return self.take(rows[rows >= 0])

    def lines(self) -> Iterator[bytes]:
        """Each with its newline."""
        content = self.content
        for at in range(0, len(self), _BATCH):
            batch = slice(at, at + _BATCH)
            spans = zip(self.starts[batch].tolist(), self.ends[batch].tolist(), strict=True)
            yield from [content[start:end] for start, end in spans]

    def rests(self) -> Iterator[bytes]:
        """What follows each id."""
        for line in self.lines():
            parts = line.split(None, 1)
            yield parts[1].rstrip() if len(parts) > 1 else b""

    def where(self, holds: Callable[[bytes], bool]) -> "IdFile":
        """The lines whose rest passes a test."""
        return self.take(np.fromiter(map(holds, self.rests()), bool, len(self)))

    def second_fields(self, counts: tuple[int, ...], wanted: str) -> Ids:
        """`counts` are the numbers of fields that a line may have, and `wanted` says so."""

        def second(line: bytes) -> bytes:
            words = line.split()
            if len(words) not in counts:
                place, text = self.place_of(line), decode(line.strip())
                raise InputError(f"{place}: the line needs {wanted}, but is {text!r}.")
            return words[1]

        return id_array(map(second, self.lines()))

    def place_of(self, line: bytes) -> str:
        """The file and line number, for a message. This reads the file again."""
        text = decode(line).rstrip("\n")
        lines = file_lines(self.path) if self.path.is_file() else ()
        return next((f"{self.path}:{n}" for n, each in lines if each == text), str(self.path))
