"""Keeps the features that `extract` computes during the pass over a tar, until it has their ids.

They wait in the output folder, in one file for each tar, so a run that is killed does not lose
them. The shard's job then only has to write them under their ids.
"""

import collections
import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

import fastfeat
from fastfeat._base import files
from fastfeat._base.errors import collecting_warnings
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import StrPath
from fastfeat.corpus import shards
from fastfeat.corpus.decode import ITEM_ERRORS, Access, Failures, FetchedRecording
from fastfeat.corpus.features import AudioFacts, ShardWork, compute_recordings
from fastfeat.corpus.recipe import Computed, Recipe, Wanted
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_scan import TarScan
from fastfeat.corpus.tar_pass import TarPass, Tars, file_for, place_in_tar
from fastfeat.io.audio.probe import probe
from fastfeat.io.packed import TarShard

VERSION = 1
_BYTES_IN_A_BATCH = 1 << 22
_RATES_SEEN = 16
# A member that fails or warns is stored undecoded, so that the shard's job reports it by its id.
_MOST_BYTES_KEPT = 1 << 28


class _Setup(NamedTuple):
    folder: Path
    recipe_at: Callable[[int | None], Recipe]  # Takes the commonest sample rate.
    wanted: Wanted
    access: Access


def _recipe_digest(recipe: Recipe, wanted: Wanted) -> str:
    how = [VERSION, fastfeat.__version__, recipe.description(), wanted]
    return files.digest(json.dumps(how, default=repr))


def _usual_rate(batch: list[FetchedRecording]) -> int | None:
    rates: collections.Counter[int] = collections.Counter()
    for recording in batch[:_RATES_SEEN]:
        with contextlib.suppress(*ITEM_ERRORS):
            rates[probe(recording.content, decode=False).sample_rate] += 1
    return max(rates, key=rates.__getitem__, default=None)


class _Writer:
    """Writes one tar's file: the values, then an index in JSON, then the index's offset."""

    def __init__(self, file: files.NewFile, recipe: Recipe, setup: _Setup) -> None:
        self._file, self._recipe, self._setup = file, recipe, setup
        self._features: dict[str, list[Any]] = {}
        self._members: dict[str, tuple[int, int]] = {}
        self._room, self.seconds = _MOST_BYTES_KEPT, 0.0

    def _store(self, *buffers: Any) -> tuple[int, int]:
        start = self._file.tell()
        for buffer in buffers:
            self._file.write(buffer)
        return start, self._file.tell() - start

    def _store_features(self, computed: Computed) -> list[Any]:
        values, stats = computed.values, computed.stats
        self.seconds += computed.seconds
        dim = None if isinstance(values, list) else values.shape[1]
        buffers = values if isinstance(values, list) else [np.ascontiguousarray(values)]
        return [computed.frames, computed.seconds, dim, self._store(*buffers), self._store(stats)]

    def add(self, batch: list[FetchedRecording]) -> None:
        work = ShardWork(self._recipe, self._setup.wanted, self._setup.access)
        with collecting_warnings() as warnings:
            stored = {
                each.key: self._store_features(each) for each in compute_recordings(batch, work)
            }
        remarked = {key for keys in work.remarks.values() for key in keys}
        for utterances, content in batch:
            keys = self._recipe.perturbation.keys_of(each.key for each in utterances)
            is_named = any(utterances[0].entry in warning for warning in warnings)
            is_plain = not is_named and remarked.isdisjoint(each.key for each in utterances)
            if is_plain and all(key in stored for key in keys):
                for each in utterances:
                    own = self._recipe.perturbation.keys_of([each.key])
                    self._features[each.key] = [work.audio.get(each.key), *map(stored.get, own)]
            elif len(content) <= self._room:
                self._room -= len(content)
                where = self._store(content)
                self._members.update((each.key, where) for each in utterances)

    def finish(self) -> None:
        how = _recipe_digest(self._recipe, self._setup.wanted)
        index = {"how": how, "features": self._features, "members": self._members}
        start, _ = self._store(json.dumps(index).encode())
        self._file.write(start.to_bytes(8, "little"))


def _store_tar(
    setup: _Setup, recordings: Iterable[FetchedRecording], _: Failures
) -> tuple[int | None, float]:
    """Store a tar's features. Return its commonest sample rate and its seconds of audio."""
    batches = shards.batches(recordings, _BYTES_IN_A_BATCH, lambda each: len(each.content) + 4096)
    if not (rate := _usual_rate(first := next(batches, []))):
        return None, 0.0
    tar = shards.container_of(first[0].utterances[0])
    assert isinstance(tar, TarShard)
    with files.writing(file_for(setup.folder, tar, ".features"), durable=False) as file:
        writer = _Writer(file, setup.recipe_at(rate), setup)
        for batch in itertools.chain([first], batches):
            writer.add(batch)
        writer.finish()
    return rate, writer.seconds


class TarCache:
    """Runs a `TarPass` that stores features and listings in the output folder."""

    def __init__(
        self,
        out: StrPath,
        recipe_at: Callable[[int | None], Recipe],
        wanted: Wanted,
        runner: Runner,
    ) -> None:
        self._out, self._recipe_at, self._wanted, self._runner = out, recipe_at, wanted, runner
        self._rates: collections.Counter[int] = collections.Counter()
        self._listings: set[Path] = set()
        self.folder: Path | None = None  # It stays None if the corpus has no such tars.

    @property
    def rate(self) -> int | None:
        """The commonest sample rate in the tars."""
        return max(self._rates, key=self._rates.__getitem__, default=None)

    def scan(self, tars: Tars, splits: Splits) -> Generator[TarScan, None, None]:
        with OutputDir(self._out, "extract-tars") as out:
            self.folder = folder = files.absolute(out.work)
            setup = _Setup(folder, self._recipe_at, self._wanted, Access.here())
            tar_pass: TarPass[tuple[int | None, float]] = TarPass(self._runner)
            scans = tar_pass.scan(functools.partial(_store_tar, setup), tars, splits, folder)
            done, seconds = 0, 0.0
            with contextlib.closing(scans):
                for count, scan in enumerate(scans, 1):
                    (rate, own_seconds), _, is_reused = tar_pass.passed[scan.shard.path]
                    done += len(scan.samples)
                    seconds += 0 if is_reused else own_seconds
                    if rate:
                        self._rates[rate] += len(scan.samples)
                    if self._runner.progress and seconds:
                        self._runner.progress(Progress(done, done * len(tars) // count, seconds))
                    self._listings.add(file_for(folder, scan.shard, ".listing"))
                    yield scan

    def clear(self) -> None:
        """Remove the stored features, and the listings of tars that this run did not read."""
        for path in list(self.folder.glob("*")) if self.folder else ():
            if path.suffix in (".features", ".listing") and path not in self._listings:
                path.unlink(missing_ok=True)


def _read(file: IO[bytes], place: Sequence[int]) -> bytes:
    file.seek(place[0])
    return file.read(place[1])


def _index_of(file: IO[bytes]) -> Any:
    end = file.seek(-8, os.SEEK_END)
    start = int.from_bytes(file.read(8), "little")
    return json.loads(_read(file, (start, end - start)))


def _stored(file: IO[bytes], key: str, entry: list[Any]) -> Computed:
    frames, seconds, dim, values, stats = entry
    data = _read(file, values)
    matrix = [data] if dim is None else np.frombuffer(data, np.float32).reshape(frames, dim)
    return Computed(key, frames, seconds, matrix, np.frombuffer(_read(file, stats)).reshape(2, -1))


def stored_features(
    folder: Path, shard: list[Utterance], work: ShardWork
) -> Generator[Computed, None, list[Utterance]]:
    """Yield the features that the scan left in `folder`, and return the utterances without any."""
    if not isinstance(tar := shards.container_of(shard[0]), TarShard):
        return shard
    path = file_for(folder, tar, ".features")
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(open(path, "rb"))
            index = _index_of(file)
        except (OSError, ValueError):
            return shard
        if index["how"] != _recipe_digest(work.recipe, work.wanted):
            return shard
        rest = []
        for place, run in itertools.groupby(
            shard, lambda each: index["members"].get(place_in_tar(each))
        ):
            if place:
                yield from compute_recordings(
                    [FetchedRecording(list(run), _read(file, place))], work
                )
                continue
            for each in run:
                if found := index["features"].get(place_in_tar(each)):
                    facts, *copies = found
                    work.audio |= {each.key: AudioFacts(*facts)} if facts else {}
                    keys = work.recipe.perturbation.keys_of([each.key])
                    yield from map(functools.partial(_stored, file), keys, copies)
                else:
                    rest.append(each)
    with contextlib.suppress(OSError):  # So that the features are not on disk twice.
        path.unlink()
    return rest
