"""What is made from a data directory's features and kept in one archive: CMVN statistics, VAD."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError
from fastfeat._base.textfile import StrPath
from fastfeat.corpus import ownership
from fastfeat.corpus.ownership import Ledger
from fastfeat.corpus.resuming import digest
from fastfeat.datadir import layout
from fastfeat.io.tables.writer import write_entry

_FEWEST_JOBS = 32
_MOST_UTTERANCES_IN_A_JOB = 1024


class Derived(NamedTuple):
    name: str  # As in DATA/NAME.scp and NAME_train.ark.
    number: str  # Kaldi's script puts this before the suffix.
    if_empty: str  # The error's sentence.


def batches(keys: list[str]) -> list[list[str]]:
    """The work of each job. It does not depend on their number, and so neither does a sum."""
    size = min(max(len(keys) // _FEWEST_JOBS, 64), _MOST_UTTERANCES_IN_A_JOB)
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def _is_free(kind: Derived, data: Path, target: Path, stem: str) -> bool:
    """Whether no other data directory can be using the archive of this name."""
    if ledger := ownership.read_ledger(target / files.STATE / stem):
        return not ownership.other_owner(ledger, data, f"{kind.name}.scp", target / stem)
    if not any((target / f"{stem}{kind.number}.{suffix}").exists() for suffix in ("ark", "scp")):
        return True
    # Kaldi and release 0.1.0 keep no record, but in DATA itself the file can be nobody else's.
    return target.resolve().is_relative_to(data.resolve())


def write_derived(
    kind: Derived, data: Path, folder: StrPath | None, entries: Iterable[tuple[str, list[Any]]]
) -> int:
    """Write encoded objects to an archive in `folder`, and its index. Returns their number.

    Where another data directory has that archive's usual name, this one gets a name of its own.
    """
    target = files.absolute(folder or data / "data")
    stem = f"{kind.name}_{files.absolute(data).name}"
    ownership.require_listable(target / stem)
    own_stem = f"{stem}_{digest(ascii(str(data.resolve())))[:8]}"
    if (target / files.STATE / own_stem).exists() or not _is_free(kind, data, target, stem):
        stem = own_stem
    staging, archive = target / files.STATE / stem, target / f"{stem}{kind.number}.ark"
    locations = {}
    with files.locked(files.make_folder(staging)), files.Transaction() as transaction:
        with transaction.open(archive) as file:
            position = 0
            for key, buffers in entries:
                key_size, size = write_entry(file, key, buffers)
                locations[key] = f"{archive}:{position + key_size}"
                position += key_size + size
        if not locations:
            raise InputError(f"{data}: {kind.if_empty}")
        lines = files.join_lines(layout.table_lines(locations))
        for index in (archive.with_suffix(".scp"), data / f"{kind.name}.scp"):
            transaction.withdraw(index)
            transaction.write(index, lines)
        Ledger(str(data.resolve())).save(staging)
    return len(locations)
