"""Whose archives a folder holds, and which of its files we published."""

import contextlib
import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import InputError, OptionError
from fastfeat.corpus.stamps import output_stamp

LEDGER_VERSION = 2
_LEDGER = "owner.json"


@dataclass
class Ledger:
    """The state of one prefix in a folder of archives. Version 1 had only `data`."""

    data: str  # The data directory that they belong to.
    version: int = LEDGER_VERSION
    by_extract: bool = False
    starts: dict[str, int] = field(default_factory=dict)  # Each shard's number by its first id.
    published: dict[str, list[int]] = field(default_factory=dict)  # Each file's stamp.
    has_released_records: bool = False

    def save(self, staging: Path) -> None:
        with files.Transaction() as transaction:
            self.write(staging, transaction)

    def write(self, staging: Path, transaction: files.Transaction) -> None:
        content = json.dumps(vars(self)).encode()
        if not files.holds(staging / _LEDGER, content):
            transaction.write(staging / _LEDGER, content)

    def is_unchanged(self, path: Path) -> bool:
        """Whether we published it, and nobody has touched it since."""
        return list(output_stamp(path)) == self.published.get(path.name)

    def unchanged_files(self, folder: Path, names: Iterable[str]) -> list[Path]:
        own = [folder / name for name in names if os.path.basename(name) == name]
        return list(filter(self.is_unchanged, own))


def read_ledger(staging: Path) -> Ledger | None:
    try:
        stored = json.loads((staging / _LEDGER).read_bytes())
        ledger = Ledger(**stored) if stored["version"] <= LEDGER_VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if ledger is None:
        raise InputError(f"{staging} is from a later fastfeat. Use that, or remove the folder.")
    if ledger.version == 1:
        from fastfeat.corpus.resuming.released_records import released_files, released_starts

        return Ledger(
            ledger.data,
            by_extract=True,  # There is no telling, and it matters only inside extract's OUT.
            starts=released_starts(staging),
            published=released_files(staging),
            has_released_records=True,
        )
    return ledger


def require_listable(path: Path) -> None:
    if "\n" in str(path) or "\r" in str(path):
        raise OptionError(f"An scp file cannot hold the path {str(path)!r}.")


def archives_named(index: Path, archives: Path) -> set[str]:
    """The names, in an scp file, of files whose path is `archives`, a dot and more.

    The file may reach their folder through another link.
    """
    start, paths = os.fsencode(f"{os.sep}{archives.name}."), set()
    with contextlib.suppress(OSError), open(index, "rb") as lines:
        for line in lines:
            if start in line:
                before, _, after = line.split(None, 1)[-1].rpartition(start)
                paths.add(before + start + after.partition(b":")[0])
    home = os.path.realpath(archives.parent)
    found = [os.path.split(os.fsdecode(path)) for path in paths]
    return {name for folder, name in found if os.path.realpath(folder) == home}


def borrowers(data: Path, index: str, archives: Path) -> dict[Path, set[str]]:
    """The archives that each directory beside `data` names, as its subsets and copies do."""
    own = data.resolve()
    parents = {own.parent, files.absolute(data).parent.resolve()}
    found = (Path(top, name) for top in parents for name in glob.iglob(f"*/{index}", root_dir=top))
    others = sorted(path for path in found if path.parent.resolve() != own)
    return {path: names for path in others if (names := archives_named(path, archives))}


def other_owner(ledger: Ledger | None, data: Path, index: str, archives: Path) -> Path | None:
    """Another data directory whose `index` still needs these archives."""
    if ledger is None or os.path.realpath(ledger.data) == os.path.realpath(data):
        return None
    if not archives_named(Path(ledger.data, index), archives):
        return None
    return None if data.samefile(ledger.data) else Path(ledger.data)


@contextlib.contextmanager
def claim(data: Path, staging: Path) -> Iterator[Ledger]:
    """Lock a data directory, and the names of its feature archives."""
    folder, prefix = staging.parents[1], staging.name
    require_listable(folder / prefix)
    with files.locked(data), files.locked(files.make_folder(staging)):
        ledger = read_ledger(staging)
        if owner := other_owner(ledger, data, "feats.scp", folder / prefix):
            raise OptionError(
                f"{folder} holds the features of {owner}, whose archives have the same "
                "names. Choose another folder for these."
            )
        ledger = ledger or Ledger("")
        ledger.data = str(data.resolve())
        yield ledger


def clear_staging(staging: Path, records: set[str]) -> None:
    """Remove the staged files, and all records but those of these names."""
    kept = {*records, _LEDGER}
    for entry in list(os.scandir(staging)):
        if entry.is_dir():
            shutil.rmtree(entry.path, ignore_errors=True)
        elif entry.name.endswith((".json", ".sums")) and entry.name not in kept:
            os.unlink(entry.path)


def retire(staging: Path, ledger: Ledger) -> None:
    """Remove what was published from a staging folder, and then the folder."""
    with files.locked(staging), files.blaming(staging):
        for path in ledger.unchanged_files(staging.parents[1], ledger.published):
            path.unlink()
    shutil.rmtree(staging, ignore_errors=True)
