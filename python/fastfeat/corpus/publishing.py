"""Puts a run's files in place all at once, and removes those of earlier runs."""

import os
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import FileError, examples, warn
from fastfeat._base.textfile import encode
from fastfeat.corpus import resuming
from fastfeat.corpus.ownership import Ledger, clear_staging
from fastfeat.corpus.pipeline import Staged
from fastfeat.corpus.stamps import output_stamp


def _waiting_files(staged: Staged) -> dict[str, Path]:
    """Each file that is not yet published, by its name. Raises if any cannot be found."""
    sink, waiting = staged.task.sink, {}
    for result in staged.results:
        for name in result.record.stamps:
            if (folder := resuming.folder_of(result.record, sink, name)) is None:
                raise FileError(
                    f"A worker wrote {name} under {sink.folder}, but it is not there for this "
                    "process. All machines need the same file system at the same path."
                )
            if folder is not sink.folder:
                waiting[name] = folder / name
    return waiting


def publish(
    staged: Staged, ledger: Ledger, index: Path, lists: files.Transaction, outdated: list[Path]
) -> bool:
    """Put the archives in place, commit `lists`, and write the index last.

    While archives move, there is no index. `outdated` files are backed up and go before that.
    Returns whether the features changed.
    """
    sink = staged.task.sink
    waiting, lines = _waiting_files(staged), encode(staged.listing.scp)
    changed = bool(waiting) or not files.holds(index, lines)
    stamps = {n: stamp for each in staged.results for n, stamp in each.record.stamps.items()}
    # All that takes room is written first, so a full disk leaves the old features whole.
    with files.Transaction() as last, files.Transaction() as archives:
        if changed:
            last.write(index, lines)
        for path in [index, *outdated] if changed else outdated:
            files.back_up(path)
            archives.withdraw(path)
        for name, path in waiting.items():
            archives.move(path, sink.folder / name)
        rewritten = _write_shard_indexes(staged, archives, stamps)
        for path in ledger.unchanged_files(sink.folder, ledger.published.keys() - stamps.keys()):
            archives.withdraw(path)
        _move_aside([n for n in (*waiting, *rewritten) if n not in ledger.published], sink.folder)
        # Wherever a kill falls, the ledger covers the old files and the new.
        ledger.published |= stamps
        ledger.save(sink.staging)
        archives.finish()
        lists.finish()
    ledger.published, ledger.has_released_records = stamps, False
    ledger.save(sink.staging)
    _forget_other_shards(staged)
    return changed


def _write_shard_indexes(
    staged: Staged, transaction: files.Transaction, stamps: dict[str, list[int]]
) -> list[str]:
    """Adds them all to `stamps`, and returns the names of those that change."""
    sink, rewritten = staged.task.sink, []
    for result in staged.results:
        if result.done and (name := sink.index_name(result.record.number)):
            path, lines = sink.folder / name, encode(result.listing.scp)
            if not files.holds(path, lines):
                path = transaction.write(path, lines, durable=False)
                rewritten.append(name)
            stamps[name] = list(output_stamp(path))
    return rewritten


def _move_aside(names: list[str], folder: Path) -> None:
    """Files of these names that we did not write, such as Kaldi's own archives."""
    if foreign := [name for name in names if os.path.lexists(f"{folder}{os.sep}{name}")]:
        for name in foreign:
            files.move_to_backup(folder / name)
        warn(
            f"{folder} held {examples(foreign)}, which fastfeat has no record of writing. "
            f"What was there is now in {folder / files.BACKUP}."
        )


def _forget_other_shards(staged: Staged) -> None:
    sink = staged.task.sink
    records = {resuming.record_path(sink, each.record.fingerprint).name for each in staged.results}
    records |= {each.sums.path.name for each in staged.results if each.sums}
    clear_staging(sink.staging, records)
