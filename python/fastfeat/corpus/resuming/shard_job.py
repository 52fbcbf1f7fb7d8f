"""What a worker does with a shard: reuse it, or compute it into the staging folder."""

import os
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, collecting_warnings
from fastfeat._base.textfile import encode, in_byte_order
from fastfeat.corpus.features import ShardWork, compute_all
from fastfeat.corpus.resuming import shard_record
from fastfeat.corpus.resuming.shard_record import ShardRecord, Task
from fastfeat.corpus.shards import Shard
from fastfeat.corpus.sinks.base import Sink
from fastfeat.corpus.speaker_sums import StoredSums
from fastfeat.corpus.stamps import digest, output_stamp
from fastfeat.datadir.layout import IdMap
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats


class SortedLines(NamedTuple):
    """The lines for some utterances, sorted. Workers spell them, to spare the driver."""

    keys: str
    scp: str
    utt2num_frames: str
    utt2dur: str


class ShardResult(NamedTuple):
    record: ShardRecord  # Without its columns, which `listing` replaces.
    listing: SortedLines
    done: int
    seconds: float
    reused: bool
    sums: StoredSums | None


def run_shard(task: Task, shard: Shard) -> ShardResult:
    fingerprint = shard_record.fingerprint(shard, task)
    record = shard_record.load_record(task.sink, fingerprint)
    if not record and task.has_released_records:
        from fastfeat.corpus.resuming.released_records import migrate_record

        if record := migrate_record(shard, task, fingerprint):
            shard_record.save_record(record, task.sink)
    reused = record is not None
    sums: dict[str, Stats] | None = None
    speaker_of = _speakers(shard, task) if task.wanted.stats else {}
    if record is None:
        sums = {}
        record = _compute(shard, task, fingerprint, speaker_of, sums)
    stored = _store_sums(record, task, speaker_of, sums) if speaker_of and record.keys else None
    listing, done, seconds = _listing(record, task), len(record.keys), sum(record.seconds)
    if done and (name := task.sink.index_name(shard.number)):
        record.stamps[name] = _stage_index(task.sink, name, encode(listing.scp))
    record.keys, record.offsets, record.frames, record.seconds = [], [], [], []
    record.failed = _failures_of_copies(record.failed, shard, task)
    return ShardResult(record, listing, done, seconds, reused, stored)


def _stage_index(sink: Sink, name: str, lines: bytes) -> list[int]:
    """Returns its stamp, which no saved record holds: the lines change if the folder moves."""
    path = sink.folder / name
    if not files.holds(path, lines):
        path = files.make_folder(sink.waiting) / name
        with files.Transaction(under_lock=False) as transaction:
            transaction.write(path, lines, durable=False)
    return list(output_stamp(path))


def _speakers(shard: Shard, task: Task) -> IdMap:
    return {
        copy.prefix + each.key: copy.prefix + each.speaker_or_key
        for copy in task.recipe.perturbation.copies
        for each in shard.utterances
    }


def _compute(
    shard: Shard, task: Task, fingerprint: str, speaker_of: IdMap, sums: dict[str, Stats]
) -> ShardRecord:
    """Adds each speaker's statistics to `sums`."""
    sink, work = task.sink, ShardWork(task.recipe, task.wanted, task.access)
    record = ShardRecord(shard.number, fingerprint, failed=work.failures.causes)
    files.make_folder(sink.waiting)
    with (
        collecting_warnings() as warnings,
        # A worker of a killed run, on another machine, may still be writing the same shard.
        files.Transaction(under_lock=False) as transaction,
        sink.writer(shard.number, transaction) as write,
    ):
        for computed in compute_all(shard.utterances, work):
            try:
                record.offsets.append(write(computed))
            except InputError as error:
                record.failed[computed.key] = str(error)
                continue
            record.keys.append(computed.key)
            record.frames.append(computed.frames)
            record.seconds.append(computed.seconds)
            if computed.stats is not None:
                if (speaker := speaker_of[computed.key]) in sums:
                    sums[speaker] += computed.stats
                else:
                    sums[speaker] = computed.stats.copy()
            del computed  # Hours of features should not wait beside the next recording.
    record.remarks, record.warnings = work.remarks, list(dict.fromkeys(warnings))
    for name in sink.file_names(shard.number, record.keys):
        record.stamps[name] = list(output_stamp(f"{sink.waiting}{os.sep}{name}"))
    if not work.failures.worth_retrying:
        shard_record.save_record(record, sink)
    return record


def _store_sums(
    record: ShardRecord, task: Task, speaker_of: IdMap, sums: dict[str, Stats] | None
) -> StoredSums:
    """They are kept apart from the record, so that new speakers do not cost new features."""
    speakers = [speaker_of[key] for key in record.keys]
    name = f"{record.fingerprint}.{digest(ascii(speakers))}.sums"
    stored = StoredSums(list(dict.fromkeys(speakers)), task.sink.staging / name)
    if sums is None and not any(output_stamp(stored.path)[:1]):
        sums = _read_back(record, task, speakers)
    if sums is not None:
        stored.save(sums)
    return stored


def _read_back(record: ShardRecord, task: Task, speakers: list[str]) -> dict[str, Stats]:
    sink, load = task.sink, task.sink.loader()
    sums: dict[str, Stats] = {}
    for key, offset, speaker in zip(record.keys, record.offsets, speakers, strict=True):
        [name] = sink.file_names(record.number, [key])
        folder = shard_record.folder_of(record, sink, name) or sink.folder
        [location] = sink.locations(record.number, folder, [key], [offset])
        sums[speaker] = add_stats(sums.get(speaker), cmvn_stats(load(location)))
    return sums


def _listing(record: ShardRecord, task: Task) -> SortedLines:
    """With the trailing spaces that Kaldi's tools write."""
    locations = task.sink.locations(record.number, task.sink.folder, record.keys, record.offsets)
    row_of = {key: row for row, key in enumerate(record.keys)}
    rows = [(key, row_of[key]) for key in in_byte_order(record.keys)]
    return SortedLines(
        keys="".join([f"{key}\n" for key, _ in rows]),
        scp="".join([f"{key} {locations[row]}\n" for key, row in rows]),
        utt2num_frames="".join([f"{key} {record.frames[row]} \n" for key, row in rows]),
        utt2dur="".join([f"{key} {record.seconds[row]:.7g} \n" for key, row in rows]),
    )


def _failures_of_copies(failed: IdMap, shard: Shard, task: Task) -> IdMap:
    """With each one's place, which is no part of the record: a new line moves all below it."""
    placed = {}
    for each in shard.utterances if failed else ():
        for key in task.recipe.perturbation.keys_of([each.key]):
            if cause := failed.get(key) or failed.get(each.key):
                placed[key] = f"{each.place}: {cause}" if each.place else cause
    return placed
