"""A corpus's features in scratch files, for jobs that then visit them in another order.

Each recording is decoded once, however many speakers it has.
"""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import FileError
from fastfeat._base.output_dir import OutputDir
from fastfeat.corpus import shards
from fastfeat.corpus.decode import (
    Access,
    Excerpt,
    Failures,
    FetchedRecording,
    map_fetched,
    recordings,
)
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_scan import TarScan
from fastfeat.corpus.tar_pass import TarPass, Tars
from fastfeat.datadir.layout import IdMap
from fastfeat.features.plan import Floats

Compute = Callable[[Excerpt], tuple[Floats, Any]]  # The features, and a small value to go along.


class StoredFeatures(NamedTuple):
    path: Path
    offset: int
    frames: int
    dim: int
    seconds: float
    recording_seconds: float
    info: Any

    def part(self, frames: range) -> "StoredFeatures":
        offset = self.offset + frames.start * self.dim * np.dtype(np.float32).itemsize
        return self._replace(offset=offset, frames=len(frames))

    def load(self) -> Floats:
        features = np.empty((self.frames, self.dim), np.float32)
        with files.blaming(self.path), open(self.path, "rb") as file:
            file.seek(self.offset)
            if features.size and file.readinto(features.data) != features.nbytes:
                raise FileError(f"{self.path} was cut short during the run.")
        return features


class FeatureStore(NamedTuple):
    stored: dict[str, StoredFeatures]
    failed: IdMap
    checksum: str
    """A checksum of all the features."""


def _store(
    compute: Compute,
    folder: Path,
    access: Access,
    rate: int | None,
    fetched: Iterable[FetchedRecording],
    failures: Failures,
) -> FeatureStore:
    stored = {}
    with files.writing(folder / "features", durable=False) as file:

        def measure(excerpt: Excerpt) -> tuple[Floats, StoredFeatures]:
            features, info = compute(excerpt)
            (frames, dim), lengths = features.shape, (excerpt.seconds, excerpt.recording_seconds)
            return features, StoredFeatures(folder, file.tell(), frames, dim, *lengths, info)

        results = map_fetched(measure, fetched, access, failures, rate=rate)
        for utterance, (features, place) in results:
            stored[utterance.key] = place
            file.write(np.ascontiguousarray(features, np.float32).ravel())
        # The file is named by its content, so a job that runs twice changes nothing.
        checksum = file.content().checksum
        file.path = folder / f"{checksum}.features"
    placed = {key: each._replace(path=file.path) for key, each in stored.items()}
    return FeatureStore(placed, failures.causes, checksum)


def _store_shard(
    compute: Compute, folder: Path, access: Access, rate: int | None, utterances: list[Utterance]
) -> FeatureStore:
    failures = Failures()
    return _store(compute, folder, access, rate, recordings(utterances, failures), failures)


def store_features(
    compute: Compute,
    utterances: Sequence[Utterance],
    folder: Path,
    runner: Runner,
    access: Access,
    rate: int | None = None,
) -> FeatureStore:
    """Compute the features into `folder`/*.features, which the caller must remove.

    `rate` means what it does in `map_excerpts`.
    """
    job = functools.partial(_store_shard, compute, files.absolute(folder), access, rate)
    stored: dict[str, StoredFeatures] = {}
    failed: IdMap = {}
    checksums, tally = [], runner.tally(len(utterances))
    with contextlib.closing(runner.stream(job, shards.split(utterances))) as parts:
        for part in parts:
            stored |= part.stored
            failed |= part.failed
            checksums.append(part.checksum)
            seconds = sum(each.seconds for each in part.stored.values())
            tally(len(part.stored) + len(part.failed), seconds)
    return FeatureStore(stored, failed, files.digest(" ".join(checksums)))


def _store_scanned(
    compute: Compute,
    folder: Path,
    access: Access,
    rate: int,
    fetched: Iterable[FetchedRecording],
    failures: Failures,
) -> dict[str, StoredFeatures]:
    # Audio that is cut short fails only if it has a text, and the real text may come later.
    transcribed = (each.with_text("...") for each in fetched)
    return _store(compute, folder, access, rate, transcribed, failures).stored


class TarFeatures(contextlib.ExitStack):
    """Features that are computed while tars are listed.

    They are stored in `out`, or beside it if it names a file, until the `with` block ends.
    """

    def __init__(self, out: Path, runner: Runner) -> None:
        super().__init__()
        self._out = out
        self.found: TarPass[dict[str, StoredFeatures]] = TarPass(runner)

    def scan(
        self, compute: Compute, rate: int, tars: Tars, splits: Splits
    ) -> Generator[TarScan, None, None]:
        may_be_a_file = self._out.suffix and not self._out.is_dir()
        home = self._out.parent if may_be_a_file else self._out
        job = f"tars-{files.file_name_for(self._out.name)}"
        folder = files.absolute(self.enter_context(OutputDir(home, job, shared=True)).staging)
        work = functools.partial(_store_scanned, compute, folder, Access.here(), rate)
        return self.found.scan(work, tars, splits)
