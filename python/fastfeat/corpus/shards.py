"""A shard: the recordings that one worker turns into one archive, and the record of having done so.

A finished shard waits in a staging folder, named by a fingerprint of all that went into it, until
the whole run is published. Its record stays, so that the next run can tell that it is up to date.
"""

import hashlib
import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastfeat
from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, FileError, InputError
from fastfeat.corpus.executors import stop_if_abandoned
from fastfeat.corpus.recipe import Recipe, Request, kaldi_duration
from fastfeat.features.plan import Floats
from fastfeat.io.audio.reading import Audio, load_audio
from fastfeat.io.audio.segments import Segment, cut_segment
from fastfeat.io.objects.kinds import ENCODERS, compressing_encoder
from fastfeat.io.streams import in_folder
from fastfeat.io.tables.specifiers import parse_location
from fastfeat.io.tables.writer import write_entry

RECORD_VERSION = 1

_SAMPLES_AT_ONCE = 1 << 21


class Utterance(NamedTuple):
    key: str
    segment: Segment | None
    warp: float | None


class Recording(NamedTuple):
    entry: str  # As in wav.scp.
    utterances: list[Utterance]


class Store(NamedTuple):
    """Where and how features are kept."""

    folder: Path  # Absolute.
    prefix: str
    compress: bool
    npy: bool = False
    keep_empty: bool = True  # Kaldi counts audio shorter than a frame as a success.

    @property
    def staging(self) -> Path:
        return self.folder / ".fastfeat" / self.prefix


class Shard(NamedTuple):
    number: int
    recordings: list[Recording]
    recipe: Recipe
    store: Store
    cwd: str  # Workers elsewhere resolve relative paths against it.
    allow_pipes: bool


@dataclass
class Record:
    number: int
    fingerprint: str
    version: int = RECORD_VERSION
    # For each utterance: its file, its offset there (None for a whole file), frames and seconds.
    done: dict[str, tuple[str, int | None, int, float]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    stamps: dict[str, list[int] | None] = field(default_factory=dict)
    worth_retrying: bool = False
    reused: bool = False


def _stamp(path: str | Path) -> list[int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def _input_stamps(entry: str, cwd: str) -> list[Any]:
    """Of the audio file, or of every file that a command names."""
    location = parse_location(entry)
    if location.is_file:
        return [_stamp(in_folder(cwd, location.source))]
    try:
        words = shlex.split(entry[:-1])
    except ValueError:
        words = entry.split()
    paths = (os.path.join(cwd, word.strip("<|").rpartition("=")[2]) for word in words)
    return [_stamp(path) for path in paths if os.path.isfile(path)]


def _fingerprint(shard: Shard) -> str:
    recipe = shard.recipe
    inputs = [(each, _input_stamps(each.entry, shard.cwd)) for each in shard.recordings]
    how = (fastfeat.__version__, type(recipe.extractor).__name__, recipe.as_config(), recipe.deltas)
    description = json.dumps([how, shard.number, shard.store[1:], shard.allow_pipes, inputs])
    return hashlib.blake2b(description.encode(), digest_size=12).hexdigest()


def record_path(store: Store, fingerprint: str) -> Path:
    return store.staging / f"{fingerprint}.json"


def staged_path(store: Store, fingerprint: str, name: str) -> Path:
    return store.staging / fingerprint / name


def _finished_record(store: Store, fingerprint: str) -> Record | None:
    try:
        record = Record(**json.loads(record_path(store, fingerprint).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    for name, stamp in record.stamps.items():
        if stamp != (_stamp(staged_path(store, fingerprint, name)) or _stamp(store.folder / name)):
            return None
    record.reused = True
    return record if record.version == RECORD_VERSION and not record.worth_retrying else None


def run_shard(shard: Shard) -> Record:
    store, fingerprint = shard.store, _fingerprint(shard)
    if record := _finished_record(store, fingerprint):
        return record
    record = Record(shard.number, fingerprint)
    folder = files.make_folder(store.staging / fingerprint)
    # A worker of a killed run may still be writing the same shard.
    with files.Transaction(under_lock=False) as transaction:
        (_write_npy if store.npy else _write_archive)(shard, record, folder, transaction)
    record.stamps = {name: _stamp(folder / name) for name in {e[0] for e in record.done.values()}}
    with files.blaming(path := record_path(store, fingerprint)):
        path.write_text(json.dumps(vars(record)))  # If this is cut short, the shard is redone.
    return record


def _write_archive(
    shard: Shard, record: Record, folder: Path, transaction: files.Transaction
) -> None:
    name, position = f"{shard.store.prefix}.{shard.number}.ark", 0
    encode = compressing_encoder(1) if shard.store.compress else ENCODERS["matrix"]
    with transaction.open(folder / name) as file:
        for key, features, seconds in _features(shard, record):
            try:
                key_size, size = write_entry(file, key, encode(features, False))
            except InputError as error:
                record.failed[key] = str(error)
            else:
                record.done[key] = (name, position + key_size, len(features), seconds)
                position += key_size + size
            del features  # Hours of them should not wait beside the next recording.


def _write_npy(shard: Shard, record: Record, folder: Path, transaction: files.Transaction) -> None:
    for key, features, seconds in _features(shard, record):
        name = f"{files.file_name_for(key)}.npy"
        with transaction.open(folder / name) as file:
            np.save(file, features)
        record.done[key] = (name, None, len(features), seconds)
        del features


def _features(shard: Shard, record: Record) -> Iterator[tuple[str, Floats, float]]:
    """Short utterances go through each step in groups, which keeps it in the CPU's caches."""
    # Having freed one block this large, glibc keeps a group's memory instead of returning it.
    np.empty(2 * _SAMPLES_AT_ONCE, np.float32)
    group: list[tuple[Utterance, Audio]] = []
    held = 0
    for entry in _utterance_audio(shard, record):
        group.append(entry)
        held += entry[1].samples.size
        del entry
        if held >= _SAMPLES_AT_ONCE:
            yield from _compute(shard, record, group)
            held = 0
    yield from _compute(shard, record, group)


def _utterance_audio(shard: Shard, record: Record) -> Iterator[tuple[Utterance, Audio]]:
    """Decodes each recording once."""
    for entry, utterances in shard.recordings:
        stop_if_abandoned()
        try:
            # Each utterance takes its own reference, so the samples go with the last of them.
            audio = [load_audio(entry, shard.allow_pipes, shard.cwd)] * len(utterances)
        except FastfeatError as error:
            record.failed.update((each.key, str(error)) for each in utterances)
            record.worth_retrying |= isinstance(error, FileError) or entry.endswith("|")
            continue
        for each in utterances:
            try:
                yield each, cut_segment(audio.pop(), each.segment) if each.segment else audio.pop()
            except InputError as error:
                record.failed[each.key] = str(error)


def _compute(
    shard: Shard, record: Record, group: list[tuple[Utterance, Audio]]
) -> list[tuple[str, Floats, float]]:
    """Empties `group`."""

    def remark(key: str, text: str) -> None:
        record.remarks.setdefault(text, []).append(key)

    ready = []
    for (key, _, warp), audio in group:
        try:
            request = shard.recipe.prepare(key, audio, warp, remark)
            ready.append((key, request, kaldi_duration(audio)))
        except FastfeatError as error:
            record.failed[key] = str(error)
    group.clear()
    results = []
    for key, features, seconds in _all_that_succeed(shard.recipe, ready, record):
        if len(features):
            results.append((key, features, seconds))
        elif shard.store.keep_empty:
            remark(key, "The audio is shorter than one frame, so its features are empty.")
            results.append((key, features, seconds))
        else:
            record.failed[key] = "The audio is shorter than one frame."
    return results


def _all_that_succeed(
    recipe: Recipe, ready: list[tuple[str, Request, float]], record: Record
) -> list[tuple[str, Floats, float]]:
    """Together if possible, else one by one."""
    try:
        computed = recipe.compute(request for _, request, _ in ready)
    except FastfeatError as error:
        if len(ready) > 1:
            return [done for each in ready for done in _all_that_succeed(recipe, [each], record)]
        record.failed[ready[0][0]] = str(error)
        return []
    return [(key, out, seconds) for (key, _, seconds), out in zip(ready, computed, strict=True)]
