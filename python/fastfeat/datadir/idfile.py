"""One file of a data directory, held as its bytes and an index, so that millions of lines fit."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base import files, locations
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import BOM, SPACES, decode, encode, file_lines
from fastfeat.datadir import scanning
from fastfeat.datadir.scanning import Ids, Offsets

Mask = NDArray[np.bool_]

_UNTIDY = (b"\r", b"\0")
_UNEVEN = (b"\t", b"\v", b"\f", b"  ", b" \n")


def as_text(ids: Ids) -> list[str]:
    batches = (decode(b" ".join(ids[batch].tolist())) for batch in scanning.batches(len(ids)))
    return list(chain.from_iterable(batch.split(" ") for batch in batches))


def starts_of_runs(ids: Ids) -> Mask:
    """Where an id differs from the one before it."""
    starts = np.ones(len(ids), bool)
    starts[1:] = ids[1:] != ids[:-1]
    return starts


def distinct(ids: Ids) -> Ids:
    """Sorted. Equal ids mostly stand together, which leaves little to sort."""
    ids = ids[starts_of_runs(ids)]
    ids = ids[scanning.sorted_order(ids)]
    return ids[starts_of_runs(ids)]


def rows_of(ids: Ids, ordered: Ids) -> Offsets:
    """Each id's place among sorted ones, or -1."""
    if not len(ordered):
        return np.full(len(ids), -1)
    if len(ids) == len(ordered) and (ids == ordered).all():
        return np.arange(len(ids))
    rows = np.searchsorted(ordered, ids).clip(max=len(ordered) - 1)
    return np.where(ordered[rows] == ids, rows, -1)


def joined(lines: Iterable[bytes]) -> bytes:
    """Unlike bytes.join, this does not hold all the lines at once."""
    buffer = io.BytesIO()
    buffer.writelines(lines)
    return buffer.getvalue()


def tidy_content(path: Path) -> bytes:
    """The file with each line starting at its id and ending in a newline."""
    with files.blaming(path):
        content = locations.read_bytes(str(path))
    marks = _UNTIDY if content.isascii() else (*_UNTIDY, BOM)
    if content.endswith(b"\n") and not any(mark in content for mark in marks):
        starts = scanning.line_starts(content)[:-1]
        if (np.frombuffer(content, np.uint8)[starts] > ord(" ")).all():
            return content
    return joined(encode(line + "\n") for _, line in file_lines(path))


@dataclass(frozen=True)
class IdFile:
    """Lines sorted by id. Of those that share an id, the first is kept."""

    path: Path
    content: bytes
    ids: Ids
    starts: Offsets
    ends: Offsets
    conflicts: tuple[str, ...] = ()  # The ids that also had a different line.

    @classmethod
    def read(cls, path: Path) -> "IdFile":
        return cls.of(path, tidy_content(path))

    @classmethod
    def of(cls, path: Path, content: bytes) -> "IdFile":
        """From tidy content."""
        borders = scanning.line_starts(content)
        starts, ends = borders[:-1], borders[1:]
        ids = scanning.words_at(content, starts, ends)
        order = scanning.sorted_order(ids)
        return cls(path, content, ids[order], starts[order], ends[order]).without_repeats()

    def without_repeats(self) -> "IdFile":
        is_first = starts_of_runs(self.ids)
        if is_first.all():
            return self
        firsts, repeats = self.take(is_first), self.take(~is_first)
        originals = firsts.take(rows_of(repeats.ids, firsts.ids))
        pairs = zip(originals.lines(), repeats.lines(), strict=True)
        differs = np.fromiter((first.split() != later.split() for first, later in pairs), bool)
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
        return chain.from_iterable(map(io.BytesIO, self._from(self.starts)))

    def text(self, *, evenly_spaced: bool = False) -> bytes:
        """All the lines."""
        if evenly_spaced and any(mark in self.content for mark in _UNEVEN):
            return joined(b" ".join(line.split()) + b"\n" for line in self.lines())
        # Lines that already follow each other are copied as one.
        breaks = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        starts = np.append(self.starts[:1], self.starts[breaks + 1])
        ends = np.append(self.ends[breaks], self.ends[-1:])
        return joined(scanning.gathered(self.content, starts, ends))

    def _rest_starts(self) -> Offsets:
        return scanning.after_words(self.content, self.starts, self.ids, self.ends)

    def _from(self, starts: Offsets) -> Iterator[bytes]:
        """Batches of the lines, each from a place in it."""
        return scanning.gathered(self.content, starts, self.ends)

    def rests(self) -> Iterator[bytes]:
        """What follows each id."""
        lines = chain.from_iterable(map(io.BytesIO, self._from(self._rest_starts())))
        return map(bytes.rstrip, lines)

    def rests_as_text(self) -> list[str]:
        batches = (decode(batch).split("\n")[:-1] for batch in self._from(self._rest_starts()))
        return list(map(str.rstrip, chain.from_iterable(batches), repeat(SPACES)))

    def where(self, holds: Callable[[bytes], bool]) -> "IdFile":
        """The lines whose rest passes a test."""
        return self.take(np.fromiter(map(holds, self.rests()), bool, len(self)))

    def second_fields(self, counts: tuple[int, ...], wanted: str) -> Ids:
        """`counts` are the numbers of fields that a line may have, and `wanted` says so."""

        places, found = self._rest_starts(), np.ones(len(self), np.int8)
        words = seconds = scanning.words_at(self.content, places, self.ends)
        for _ in range(max(counts)):
            found += places < self.ends - 1
            places = scanning.after_words(self.content, places, words, self.ends)
            if (places == self.ends - 1).all():
                break
            words = scanning.words_at(self.content, places, self.ends)
        for line in self.take(~np.isin(found, counts)).lines():
            place, text = self.place_of(line), decode(line.strip())
            raise InputError(f"{place}: the line needs {wanted}, but is {text!r}.")
        return seconds

    def place_of(self, line: bytes) -> str:
        """The file and line number, for a message. This reads the file again."""
        text = decode(line).rstrip("\n")
        lines = file_lines(self.path) if self.path.is_file() else ()
        return next((f"{self.path}:{n}" for n, each in lines if each == text), str(self.path))
