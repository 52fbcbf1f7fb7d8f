"""Finds the files of a data directory that was moved, whose scp files still have the old paths."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.textfile import encode
from fastfeat.datadir import archives, idfile, layout
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.loaded import DataDir
from fastfeat.io.tables.specifiers import split_location


class Move(NamedTuple):
    """Two folders, each ending in a separator."""

    old: str
    new: str

    @classmethod
    def between(cls, old: str, new: str) -> "Move":
        return cls(os.path.join(old, ""), os.path.join(new, ""))

    def everywhere_in(self, entry: str) -> str:
        """In a command too, wherever an argument starts with the folder."""
        return re.sub(rf"""(?<![^\s'"=<]){re.escape(self.old)}""", lambda _: self.new, entry)


def find_move(folder: Path, missing: str) -> Move | None:
    """How a file that an index names has moved along with the directory, if it has."""
    home, parts = files.absolute(folder), Path(missing).parts
    if archives.is_immutable(missing):  # Its name vouches for it, wherever it is found.
        places = [(top, n) for top in (home, *home.parents) for n in range(len(parts) - 1, 0, -1)]
    else:
        places = [(home, 2)] if len(parts) > 2 else []
    for top, count in places:
        if top.joinpath(*parts[-count:]).is_file():
            return Move.between(str(Path(*parts[:-count])), str(top))
    return None


def _moves_of_archives(data: DataDir) -> set[Move]:
    paths = {
        split_location(entry)[0]
        for name in layout.INDEXES
        if name in data.files
        for entry in data.files[name].rests_as_text()
    }
    one_in_each_folder = {os.path.dirname(path): path for path in paths if not os.path.exists(path)}
    moves = (find_move(data.folder, path) for path in one_in_each_folder.values())
    return {move for move in moves if move}


def _followed(entry: str, moves: Iterable[Move]) -> str:
    """Only a file that is gone from its old place, and is at the new one."""
    for move in moves:
        if entry.startswith(move.old) and not os.path.exists(split_location(entry)[0]):
            moved = move.new + entry.removeprefix(move.old)
            if os.path.exists(split_location(moved)[0]):
                return moved
    return entry


def with_paths_repaired(data: DataDir, told: Move | None) -> tuple[DataDir, int]:
    """By the move that the user has `told` of, or else by those that the archives show.

    Returns the number of entries that changed, too.
    """
    moves = [] if told else sorted(_moves_of_archives(data))
    repaired, count = dict(data.files), 0
    for name in data.files.keys() & {*layout.INDEXES, layout.WAV} if told or moves else ():
        file = data.files[name]
        old = file.rests_as_text()
        new = [told.everywhere_in(entry) if told else _followed(entry, moves) for entry in old]
        if changed := sum(map(str.__ne__, old, new)):
            lines = (f"{key} {entry}\n" for key, entry in zip(as_text(file.ids), new, strict=True))
            repaired[name] = IdFile.of(file.path, idfile.joined(map(encode, lines)))
            count += changed
    return replace(data, files=repaired), count
