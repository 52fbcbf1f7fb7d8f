"""The records of release 0.1.0, which are version 1. Its shards are reused where they are right."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastfeat import _core
from fastfeat._base import files
from fastfeat._base.errors import collecting_warnings
from fastfeat._base.textfile import file_lines, in_byte_order, key_and_rest
from fastfeat.corpus import decode
from fastfeat.corpus.decode import Failures, FetchedRecording
from fastfeat.corpus.recipe import Recipe, kaldi_seconds
from fastfeat.corpus.resuming.shard_record import ShardRecord, Task, is_intact, record_path
from fastfeat.corpus.shards import Shard
from fastfeat.corpus.sinks.base import Sink
from fastfeat.corpus.sinks.npy import NpySink
from fastfeat.corpus.stamps import command_inputs, digest, output_stamp
from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.streams import in_folder
from fastfeat.io.tables.specifiers import parse_location


def _read(path: Path) -> dict[str, Any] | None:
    try:
        stored = json.loads(path.read_bytes())
        return stored if stored["version"] == 1 and "done" in stored else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _all_records(staging: Path) -> Iterator[dict[str, Any]]:
    """Those of the latest run come last."""
    paths = sorted(staging.glob("*.json"), key=lambda path: output_stamp(path)[1:])
    return filter(None, map(_read, paths))


def released_starts(staging: Path) -> dict[str, int]:
    """The number of each shard, by its first utterance."""
    firsts = {
        stored["number"]: in_byte_order([*stored["done"], *stored["failed"]])[0]
        for stored in _all_records(staging)
    }
    return {key: number for number, key in firsts.items()}


def released_files(staging: Path) -> dict[str, list[int]]:
    """What the release published beside `staging`, with the stamps."""
    folder = staging.parents[1]
    found: dict[str, list[int]] = {}
    for stored in _all_records(staging):
        if not (staging / stored["fingerprint"]).exists():
            found |= stored["stamps"]
    for name in [name.removesuffix("ark") + "scp" for name in found if name.endswith(".ark")]:
        found[name] = list(output_stamp(folder / name))
    # It forgot the numpy files of utterances that had gone, but backed up the index with them.
    for index in folder.parent.glob(".backup/npy.scp*") if found else ():
        for _, line in file_lines(index):
            path = Path(key_and_rest(line)[1])
            stamp = output_stamp(path)
            if path.parent == folder and stamp and stamp[1] <= output_stamp(index)[1]:
                found.setdefault(path.name, list(stamp))
    return found


def _stamps(entry: str, cwd: str) -> list[Any]:
    location = parse_location(entry)
    if location.is_file:
        return [output_stamp(in_folder(cwd, location.source)) or None]
    words = shlex.split(entry[:-1])
    paths = (os.path.join(cwd, word.strip("<|").rpartition("=")[2]) for word in words)
    return [output_stamp(path) for path in paths if os.path.isfile(path)]


def _fingerprint(number: int, recordings: list[FetchedRecording], task: Task) -> str:
    recipe, sink = task.recipe, task.sink
    warps = hasattr(recipe.extractor, "vtln_warp")
    inputs = []
    for utterances, entry in recordings:
        assert isinstance(entry, str)
        listed = [(each.key, each.segment, each.warp if warps else None) for each in utterances]
        inputs.append(((entry, listed), _stamps(entry, task.access.cwd)))
    how = "0.1.0", type(recipe.extractor).__name__, recipe.as_config(), recipe.deltas
    store = sink.prefix, sink.compress, isinstance(sink, NpySink), task.wanted.keep_empty
    return digest(json.dumps([how, number, store, task.access.allow_pipes, inputs]))


def _was_read_rightly(recording: FetchedRecording, seconds: dict[str, float], task: Task) -> bool:
    """Where the release misread a file, it found another length than we do, or missed a warning."""
    entry = str(recording.content)
    if entry.endswith("|") and not known_command(entry):
        return True  # The decoding was the command's.
    # A segment's length says nothing of the rest, so its file must be of the ordinary kind.
    if recording.utterances[0].segment and not entry.endswith("|"):
        path = in_folder(task.access.cwd, entry)
        if not (_core.is_plain_audio(os.fsencode(path)) or path.lower().endswith(".flac")):
            return False
    with collecting_warnings() as warnings:
        found = {
            excerpt.utterance.key: kaldi_seconds(excerpt.last - excerpt.first, excerpt.file.rate)
            for excerpt in decode.excerpts(recording, task.access, Failures())
        }
    keys = [each.key for each in recording.utterances]
    return not warnings and all(found.get(key) == seconds.get(key) for key in keys)


def _knows_inputs(shard: Shard, cwd: str) -> bool:
    return all(
        isinstance(audio, str) and (not audio.endswith("|") or command_inputs(audio, cwd))
        for audio in {each.audio for each in shard.utterances}
    )


def _move_waiting_files(record: ShardRecord, sink: Sink) -> None:
    """The release staged each shard in a folder of its own."""
    for path in (sink.staging / record.fingerprint).glob("[!.]*"):
        os.replace(path, files.make_folder(sink.waiting) / path.name)


def migrate_record(shard: Shard, task: Task, fingerprint: str) -> ShardRecord | None:
    """The release's record of this shard, under today's fingerprint."""
    recipe = task.recipe
    was_possible = recipe == Recipe(recipe.extractor, recipe.utterance, recipe.deltas)
    if not (was_possible and _knows_inputs(shard, task.access.cwd)):
        return None
    recordings = list(decode.recordings(shard.utterances, Failures()))
    stored = _read(record_path(task.sink, _fingerprint(shard.number, recordings, task)))
    # What failed then may work now.
    if not stored or stored["failed"]:
        return None
    record = ShardRecord(shard.number, stored["fingerprint"])
    record.remarks, record.stamps = stored["remarks"], stored["stamps"]
    for key, (_, offset, frames, seconds) in stored["done"].items():
        record.keys.append(key)
        record.offsets.append(offset or 0)
        record.frames.append(frames)
        record.seconds.append(seconds)
    lengths = dict(zip(record.keys, record.seconds, strict=True))
    _move_waiting_files(record, task.sink)
    if not is_intact(record, task.sink):
        return None
    if not all(_was_read_rightly(each, lengths, task) for each in recordings):
        return None
    record.fingerprint = fingerprint
    return record
