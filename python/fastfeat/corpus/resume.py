"""What a worker does with a shard: reuse its features, or compute them and keep a record.

The record is named by a fingerprint of all that went into the shard. The shard's files wait beside
it until the whole run is published, and the record stays for the next run.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastfeat
from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, InputError, collecting_warnings
from fastfeat._base.files import Content
from fastfeat._base.locations import Stamp, require_unchanged
from fastfeat._base.textfile import in_byte_order
from fastfeat.corpus.decode import Access, recordings
from fastfeat.corpus.features import AudioFacts, ShardWork, compute_recordings
from fastfeat.corpus.recipe import Computed, Recipe, Wanted
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.sinks.features import ArkSink
from fastfeat.corpus.stamps import input_stamps
from fastfeat.corpus.tar_cache import stored_features
from fastfeat.datadir.layout import IdMap
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats

RECORD_VERSION = 3
_DECODED_BY_THE_CORE = (".wav", ".flac", ".mp3", ".sph", ".flac |", ".sph |")


class Task(NamedTuple):
    """All that a worker needs, besides its shard."""

    recipe: Recipe
    sink: ArkSink
    wanted: Wanted
    access: Access
    tar_features: Path | None = None  # Features computed while tars were listed wait here.
    # Another release may round differently, so one result never mixes the features of two.
    release: str = fastfeat.__version__


@dataclass
class ShardRecord:
    version: int = RECORD_VERSION
    # The utterances that succeeded, in the order of their file.
    keys: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    failed: IdMap = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=dict)  # The ids for each sentence.
    warnings: list[str] = field(default_factory=list)
    files: dict[str, Content] = field(default_factory=dict)
    audio: dict[str, AudioFacts] = field(default_factory=dict)


class SortedLines(NamedTuple):
    """The index lines of some utterances, by key. Workers format them to save the driver time."""

    keys: str
    locations: str
    frames: str
    seconds: str


class SpeakerSums(NamedTuple):
    """A shard's CMVN sums. They wait on disk, since there may be a speaker for each utterance."""

    speakers: list[str]
    path: Path  # It holds each speaker's statistics in turn, as float64 with no header.

    def load(self) -> dict[str, Stats]:
        with files.blaming(self.path):
            values = np.fromfile(self.path).reshape(len(self.speakers), 2, -1)
        return dict(zip(self.speakers, values, strict=True))


class ShardResult(NamedTuple):
    fingerprint: str
    record: ShardRecord
    paths: dict[str, str]  # Where each of the record's files is now.
    lines: SortedLines
    reused: bool
    sums: SpeakerSums | None


def run_shard(task: Task, shard: list[Utterance]) -> ShardResult:
    if task.release != fastfeat.__version__:
        raise FastfeatError(
            f"A worker has fastfeat {fastfeat.__version__}, and this run is {task.release}'s. "
            "Install the same release on all machines."
        )
    stamps = input_stamps((each.audio for each in shard), task.access.cwd)
    fingerprint = _fingerprint(shard, task, stamps)
    record_path = task.sink.work / f"{fingerprint}.record"
    speaker_of = _speakers(shard, task) if task.wanted.stats else {}
    record = _load(record_path)
    paths = _find_files(record, task.sink) if record else None
    sums = None
    if record is None or paths is None:
        record, sums = _compute(shard, task, record_path, speaker_of)
        # If an input changed meanwhile, the new record is harmless: no run has its fingerprint.
        require_unchanged(stamps or {})
        paths = {name: str(task.sink.staged(name, each)) for name, each in record.files.items()}
    record.failed = _failures_of_copies(record.failed, shard, task)
    result = ShardResult(fingerprint, record, paths, _lines(record, task.sink), sums is None, None)
    if speaker_of and record.keys:
        return result._replace(sums=_store_sums(result, task.sink, speaker_of, sums))
    return result


def _fingerprint(shard: list[Utterance], task: Task, stamps: dict[str, Stamp] | None) -> str:
    """Digest the shard's inputs and options.

    Without stamps, a change in the inputs would go unseen, so the result is random instead.
    """
    if stamps is None:
        return os.urandom(12).hex()
    how = task.release, _decoders(shard), task.recipe.description()
    where = task.sink.format, task.wanted.compressed, task.wanted.keep_empty
    what = [(each.key, each.audio, each.segment, each.warp, bool(each.text)) for each in shard]
    return files.digest(
        json.dumps([how, where, what, list(stamps.values())], check_circular=False, default=repr)
    )


def _decoders(shard: list[Utterance]) -> list[str]:
    """List the libraries that may decode the shard, since a new version can change the samples."""
    if all(each.entry.endswith(_DECODED_BY_THE_CORE) for each in shard):
        return []
    from fastfeat.io.audio.libraries import installed_decoders

    return installed_decoders()


def _load(path: Path) -> ShardRecord | None:
    try:
        record = ShardRecord(**json.loads(path.read_bytes()))
        record.files = {name: Content(*each) for name, each in record.files.items()}
        record.audio = {key: AudioFacts(*each) for key, each in record.audio.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    return record if record.version == RECORD_VERSION else None


def _find_files(record: ShardRecord, sink: ArkSink) -> dict[str, str] | None:
    """Find the record's files, published or staged. Return None if any is gone or has changed."""
    paths = {}
    for name, content in record.files.items():
        path = sink.published(name)
        if not (content.is_at(path) or content.is_at(path := str(sink.staged(name, content)))):
            return None
        paths[name] = path
    return paths


def _speakers(shard: list[Utterance], task: Task) -> IdMap:
    return {
        copy.prefix + each.key: copy.prefix + each.speaker_or_key
        for copy in task.recipe.perturbation.copies
        for each in shard
    }


def _features(shard: list[Utterance], work: ShardWork, task: Task) -> Iterator[Computed]:
    """Yield the shard's features. Use each result before asking for the next."""
    if task.tar_features:
        shard = yield from stored_features(task.tar_features, shard, work)
    yield from compute_recordings(recordings(shard, work.failures), work)


def _compute(
    shard: list[Utterance], task: Task, record_path: Path, speaker_of: IdMap
) -> tuple[ShardRecord, dict[str, Stats]]:
    """Write the shard's features and record. Return the record and each speaker's statistics."""
    work = ShardWork(task.recipe, task.wanted, task.access)
    record = ShardRecord(failed=work.failures.causes, remarks=work.remarks, audio=work.audio)
    sums: dict[str, Stats] = {}
    with collecting_warnings() as warnings, task.sink.writer(record.files) as write:
        for computed in _features(shard, work, task):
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
            del computed  # Free these before the next recording, since they may be hours long.
    record.warnings = list(dict.fromkeys(warnings))
    if not work.failures.worth_retrying:
        files.write_atomically(record_path, json.dumps(vars(record)).encode(), durable=False)
    return record, sums


def _store_sums(
    result: ShardResult, sink: ArkSink, speaker_of: IdMap, sums: dict[str, Stats] | None
) -> SpeakerSums:
    """Store the speakers' CMVN sums, reading the features back if the shard was reused.

    The sums are kept apart from the record, so a change of speakers recomputes no features.
    """
    record = result.record
    speakers = [speaker_of[key] for key in record.keys]
    name = f"{result.fingerprint}.{files.digest(' '.join(speakers))}.sums"
    stored = SpeakerSums(list(dict.fromkeys(speakers)), sink.work / name)
    if sums is None:
        if stored.path.is_file() and stored.path.stat().st_size:
            return stored
        sums, load = {}, sink.loader()
        locations = sink.locations(record.offsets, result.paths)
        for speaker, location in zip(speakers, locations, strict=True):
            sums[speaker] = add_stats(sums.get(speaker), cmvn_stats(load(location)))
    values = b"".join(sums[speaker].tobytes() for speaker in stored.speakers)
    files.write_atomically(stored.path, values, durable=False)
    return stored


def _lines(record: ShardRecord, sink: ArkSink) -> SortedLines:
    """The shard's lines of each index, with the trailing spaces that Kaldi's tools write."""
    paths = {name: sink.published(name) for name in record.files}
    locations = sink.locations(record.offsets, paths)
    row_of = {key: row for row, key in enumerate(record.keys)}
    rows = [(key, row_of[key]) for key in in_byte_order(record.keys)]
    return SortedLines(
        keys="".join([f"{key}\n" for key, _ in rows]),
        locations="".join([f"{key} {locations[row]}\n" for key, row in rows]),
        frames="".join([f"{key} {record.frames[row]} \n" for key, row in rows]),
        seconds="".join([f"{key} {record.seconds[row]:.7g} \n" for key, row in rows]),
    )


def _failures_of_copies(failed: IdMap, shard: list[Utterance], task: Task) -> IdMap:
    """Return the failure of each perturbed copy, with the file and line that list its utterance.

    The record omits those, since a line that is added to the input renumbers the later ones.
    """
    placed = {}
    for each in shard if failed else ():
        for key in task.recipe.perturbation.keys_of([each.key]):
            if cause := failed.get(key) or failed.get(each.key):
                placed[key] = f"{each.place}: {cause}" if each.place else cause
    return placed
