"""Whose archives a folder holds, and which of its files we published."""

import contextlib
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
        content = json.dumps(vars(self)).encode()
        if not files.holds(staging / _LEDGER, content):
            files.write_atomically(staging / _LEDGER, content)

    def unchanged_files(self, folder: Path, names: Iterable[str]) -> list[Path]:
        """Those of the published files that nobody has touched since."""
        own = [name for name in names if os.path.basename(name) == name]
        return [folder / n for n in own if list(output_stamp(folder / n)) == self.published[n]]


def read_ledger(staging: Path) -> Ledger | None:
    try:
        stored = json.loads((staging / _LEDGER).read_bytes())
        ledger = Ledger(**stored) if stored["version"] <= LEDGER_VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if ledger is None:
        raise InputError(f"{staging} is from a later fastfeat. Use that, or remove the folder.")
    if ledger.version == 1:
        from fastfeat.corpus.released_records import released_files, released_starts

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


def points_at(index: Path, archives: Path) -> bool:
    """Whether an scp file names any file whose path is `archives`, a dot and more."""
    start = os.fsencode(f"{archives}.")
    try:
        with open(index, "rb") as lines:
            return any(start in line for line in lines)
    except OSError:
        return False


def other_owner(ledger: Ledger | None, data: Path, index: str, archives: Path) -> Path | None:
    """Another data directory whose `index` still needs these archives."""
    if ledger is None or not points_at(Path(ledger.data, index), archives):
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
