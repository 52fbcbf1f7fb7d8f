"""What is made from a data directory's features and kept in one archive: CMVN statistics, VAD."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.publishing import ownership
from fastfeat.corpus.publishing.ownership import Ledger
from fastfeat.corpus.publishing.replacing import make_way, warn_of_borrowers, warn_of_foreign
from fastfeat.corpus.stamps import digest, output_stamp
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.io.tables.writer import write_entry

Entries = Iterable[tuple[str, list[Any]]]  # Each id, with the buffers of its object.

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


def _free_stem(kind: Derived, data: Path, target: Path) -> str:
    """Where another data directory has the usual name, this one gets a name of its own."""
    usual = f"{kind.name}_{files.absolute(data).name}"
    own = f"{usual}_{digest(ascii(str(data.resolve())))[:8]}"
    if (target / files.STATE / own).exists():
        return own
    if _is_free(kind, data, target, usual):
        return usual
    if ownership.archives_named(data / f"{kind.name}.scp", target / usual):
        warn(
            f"{target / usual}{kind.number}.ark may belong to another data directory, and is left "
            f"as it is. {data / kind.name}.scp will name {own}{kind.number}.ark instead."
        )
    return own


def _write_archive(file: BinaryIO, archive: Path, entries: Entries) -> IdMap:
    """Returns where each entry will be."""
    locations, position = {}, 0
    for key, buffers in entries:
        key_size, size = write_entry(file, key, buffers)
        locations[key] = f"{archive}:{position + key_size}"
        position += key_size + size
    return locations


def write_derived(kind: Derived, data: Path, folder: StrPath | None, entries: Entries) -> int:
    """Write encoded objects to an archive in `folder`, and its index. Returns their number."""
    target = files.absolute(folder or data / "data")
    ownership.require_listable(target / files.absolute(data).name)
    stem = _free_stem(kind, data, target)
    staging, archive = target / files.STATE / stem, target / f"{stem}{kind.number}.ark"
    index, own_index = data / f"{kind.name}.scp", archive.with_suffix(".scp")
    with files.locked(files.make_folder(staging)), files.Transaction() as new:
        with new.open(archive) as file:
            locations = _write_archive(file, archive, entries)
        if not locations:
            raise InputError(f"{data}: {kind.if_empty}")
        lines = files.join_lines(layout.table_lines(locations))
        waiting = {archive.name: Path(file.name), own_index.name: new.write(own_index, lines)}
        new.write(index, lines)
        if not files.holds(index, lines):
            files.back_up(index)
        ledger = ownership.read_ledger(staging)
        # An earlier result of Kaldi's script, or of release 0.1.0, is there to be replaced.
        is_expected = not ledger and ownership.archives_named(own_index, target / stem)
        with files.Transaction() as old:
            old.withdraw(index)
            in_the_way = make_way(target, waiting, ledger or Ledger(""), old)
            stamps = {name: list(output_stamp(path)) for name, path in waiting.items()}
            Ledger(str(data.resolve()), published=stamps).write(staging, old)
    if not is_expected:
        warn_of_foreign(target, in_the_way.foreign)
    if in_the_way.different:
        borrowed = ownership.borrowers(data, index.name, target / stem)
        warn_of_borrowers(borrowed, in_the_way.different)
    return len(locations)
