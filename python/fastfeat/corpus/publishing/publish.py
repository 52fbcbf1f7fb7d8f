"""Puts a run's files in place all at once, and removes those of earlier runs."""

from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import FileError
from fastfeat._base.textfile import encode
from fastfeat.corpus.pipeline import Staged
from fastfeat.corpus.publishing.ownership import Ledger, borrowers, clear_staging
from fastfeat.corpus.publishing.replacing import make_way, warn_of_borrowers, warn_of_foreign
from fastfeat.corpus.resuming import shard_record


def _waiting_files(staged: Staged) -> dict[str, Path]:
    """Each file that is not yet published, by its name. Raises if any cannot be found."""
    sink, waiting = staged.task.sink, {}
    for result in staged.results:
        for name in result.record.stamps:
            if (folder := shard_record.folder_of(result.record, sink, name)) is None:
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
    has_new_index = not files.holds(index, lines)
    stamps = {n: stamp for each in staged.results for n, stamp in each.record.stamps.items()}
    # All that takes room is written first, so a full disk leaves the old features whole.
    with files.Transaction() as last, files.Transaction() as new, files.Transaction() as old:
        if waiting or has_new_index:
            last.write(index, lines)
            outdated = [index, *outdated]
        for path in outdated:
            files.back_up(path)
            old.withdraw(path)
        for name, path in waiting.items():
            new.move(path, sink.folder / name)
        in_the_way = make_way(sink.folder, waiting, ledger, old)
        stale = ledger.unchanged_files(sink.folder, ledger.published.keys() - stamps.keys())
        borrowed = {}
        if stale or in_the_way.different:
            borrowed = borrowers(index.parent, index.name, sink.folder / sink.prefix)
        still_needed = set[str]().union(*borrowed.values())
        for path in stale:
            if path.name in still_needed:
                stamps[path.name] = ledger.published[path.name]
            else:
                old.withdraw(path)
        # It changes between the old files and the new, so it is true wherever a kill falls.
        ledger.published, ledger.has_released_records = stamps, False
        ledger.write(sink.staging, old)
        old.finish()
        new.finish()
        lists.finish()
    _forget_other_shards(staged)
    warn_of_foreign(sink.folder, in_the_way.foreign)
    warn_of_borrowers(borrowed, in_the_way.different)
    renewed = waiting.keys() - in_the_way.same
    return has_new_index or any(not name.endswith(".scp") for name in renewed)


def _forget_other_shards(staged: Staged) -> None:
    sink = staged.task.sink
    records = {
        shard_record.record_path(sink, each.record.fingerprint).name for each in staged.results
    }
    records |= {each.sums.path.name for each in staged.results if each.sums}
    clear_staging(sink.staging, records)
