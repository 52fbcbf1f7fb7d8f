"""Clears the way for new archives, so that no file is lost and no reader is misled unawares."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import examples, warn
from fastfeat.corpus.publishing.ownership import Ledger

_BYTES_AT_ONCE = 1 << 18


class InTheWay(NamedTuple):
    """The names of the files that new ones take the place of."""

    same: set[str]  # They hold the same bytes.
    different: set[str]
    foreign: list[str]  # Those of the different ones that go to the backup folder.


def _is_start_of(old: Path, new: Path) -> bool:
    if not old.is_file():
        return False
    with files.blaming(old), open(old, "rb") as before, open(new, "rb") as after:
        while chunk := before.read(_BYTES_AT_ONCE):
            if chunk != after.read(len(chunk)):
                return False
    return True


def make_way(
    folder: Path, incoming: Mapping[str, Path], ledger: Ledger, transaction: files.Transaction
) -> InTheWay:
    """Plan to remove what holds these names, or to set it aside if that would lose anything."""
    found = InTheWay(set(), set(), [])
    for name, new in incoming.items():
        if not os.path.lexists(f"{folder}{os.sep}{name}"):
            continue
        old = folder / name
        is_redundant = _is_start_of(old, new)
        is_same = is_redundant and old.stat().st_size == new.stat().st_size
        (found.same if is_same else found.different).add(name)
        if is_redundant or ledger.is_unchanged(old):
            transaction.withdraw(old)
        else:
            transaction.set_aside(old)
            found.foreign.append(name)
    return found


def warn_of_foreign(folder: Path, names: Collection[str]) -> None:
    if names:
        warn(
            f"{folder} held {examples(names)}, which fastfeat has no record of writing so. "
            f"What was there is now in {folder / files.BACKUP}."
        )


def warn_of_borrowers(borrowed: Mapping[Path, set[str]], replaced: set[str]) -> None:
    """An offset that is out of date may well lead to another utterance's matrix."""
    if misled := [str(index) for index, names in borrowed.items() if names & replaced]:
        warn(
            f"The archives that were just replaced are also named in {examples(misled)}, which "
            "now may give wrong values. Make those again."
        )


def warn_of_older(data: Path, remedies: Mapping[str, str]) -> None:
    """Call it when the features have changed, with the way to renew each file made from them."""
    for name, remedy in remedies.items():
        if (data / name).exists():
            warn(f"{data / name} is older than the features. {remedy}")
