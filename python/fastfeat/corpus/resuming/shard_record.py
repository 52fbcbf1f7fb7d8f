"""The record of a finished shard, by which the next run tells that it is up to date.

It is named by a fingerprint of all that went into the shard, and has the stamps of the shard's
files. Those wait in the staging folder until the whole run is published. The record stays.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat.corpus.decode import Access
from fastfeat.corpus.recipe import Recipe, Wanted
from fastfeat.corpus.shards import Shard
from fastfeat.corpus.sinks.base import Sink
from fastfeat.corpus.stamps import digest, input_stamps, output_stamp
from fastfeat.datadir.layout import IdMap

RECORD_VERSION = 2
# Raised when a wrong result is corrected, so that only such a release costs users their shards.
_RESULTS_REVISION = 1


class Task(NamedTuple):
    """All that a worker needs, besides its shard."""

    recipe: Recipe
    sink: Sink
    wanted: Wanted
    access: Access
    has_released_records: bool = False


@dataclass
class ShardRecord:
    number: int
    fingerprint: str
    version: int = RECORD_VERSION
    # The utterances that succeeded, in the order of their file.
    keys: list[str] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    failed: IdMap = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=dict)  # The ids for each sentence.
    warnings: list[str] = field(default_factory=list)
    stamps: dict[str, list[int]] = field(default_factory=dict)  # For each file that it wrote.


def fingerprint(shard: Shard, task: Task) -> str:
    """A random one, which matches no record, if the shard's inputs cannot be told."""
    stamps = input_stamps((each.audio for each in shard.utterances), task.access.cwd)
    if stamps is None:
        return os.urandom(12).hex()
    sink = task.sink
    how = _RESULTS_REVISION, task.recipe.description(), task.access.allow_pipes
    where = type(sink).__name__, sink.prefix, sink.compresses, task.wanted.keep_empty, shard.number
    what = [(each.key, each.audio, each.segment, each.warp) for each in shard.utterances]
    return digest(json.dumps([how, where, what, stamps], check_circular=False, default=repr))


def record_path(sink: Sink, fingerprint: str) -> Path:
    return sink.staging / f"{fingerprint}.json"


def folder_of(record: ShardRecord, sink: Sink, name: str) -> Path | None:
    """Where one of a shard's files is, staged or published; None if it is gone or changed."""
    for folder in (sink.waiting, sink.folder):
        if list(output_stamp(f"{folder}{os.sep}{name}")) == record.stamps[name]:
            return folder
    return None


def is_intact(record: ShardRecord, sink: Sink) -> bool:
    return all(folder_of(record, sink, name) for name in record.stamps)


def load_record(sink: Sink, fingerprint: str) -> ShardRecord | None:
    try:
        record = ShardRecord(**json.loads(record_path(sink, fingerprint).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return record if record.version == RECORD_VERSION and is_intact(record, sink) else None


def save_record(record: ShardRecord, sink: Sink) -> None:
    with files.blaming(path := record_path(sink, record.fingerprint)):
        path.write_text(json.dumps(vars(record)))  # If this is cut short, the shard is redone.
