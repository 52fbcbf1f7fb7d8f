"""Works on the audio of compressed or remote tars while they are listed, so each is read once.

Ids are settled only when all tars are listed. Until then, an utterance's key is its place in its
tar, and a job's results wait under that key.
"""

import collections
import contextlib
import functools
import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from fastfeat._base import files, locations
from fastfeat.corpus.decode import Failures, FetchedRecording
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources.rows import lone_utterance
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_scan import Listed, TarScan, bare_rows
from fastfeat.datadir.layout import IdMap
from fastfeat.io.packed import TarShard

T = TypeVar("T")
Tars = Sequence[tuple[str, Listed | None]]
# A worker calls this with the recordings of one tar. It returns a result, and may add failures.
Work = Callable[[Iterable[FetchedRecording], Failures], T]

_LISTING_VERSION = 1


class Passed(NamedTuple):
    """What the work made of one tar."""

    result: Any
    failed: IdMap
    is_reused: bool = False


def place_in_tar(utterance: Utterance) -> str:
    """Identify an utterance's samples without its id: by the member and the times."""
    assert isinstance(utterance.audio, Packed)
    times = utterance.segment and utterance.segment[1:]
    return f"{utterance.audio.address} {utterance.audio.name} {times}"


def file_for(folder: Path, tar: TarShard, suffix: str) -> Path:
    """Name a file in `folder` after a tar. The name changes when the tar does."""
    return folder / (files.digest(json.dumps([tar.path, tar.stamp])) + suffix)


def _recordings(scan: TarScan, listed: Listed | None, splits: Splits) -> Iterator[FetchedRecording]:
    """Run the scan. An utterance may lack its text, which can come later in the tar."""
    for sample, content in scan.run(with_audio=True):
        if content is not None and splits.takes_member(sample.folders):
            found = [lone_utterance(row, "unnamed") for row in bare_rows(sample, listed)]
            if utterances := [each._replace(key=place_in_tar(each)) for each in found]:
                yield FetchedRecording(utterances, content)


def _earlier_pass(listings: Path, path: str) -> tuple[TarScan, Passed] | None:
    if stamp := locations.stamp_of(path):
        listing = file_for(listings, TarShard(path, "", stamp), ".listing")
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(listing.read_bytes())
            if stored["version"] == _LISTING_VERSION:
                scan = TarScan.restored(path, stamp, stored["scan"])
                return scan, Passed(stored["result"], {}, is_reused=True)
    return None


def _pass_over(
    work: Work[Any], splits: Splits, listings: Path | None, tar: tuple[str, Listed | None]
) -> tuple[TarScan, Passed]:
    path, listed = tar
    if listings and (earlier := _earlier_pass(listings, path)):
        return earlier
    scan, failures = TarScan(path), Failures()
    result = work(recordings := _recordings(scan, listed, splits), failures)
    collections.deque(recordings, maxlen=0)  # Finish the listing if the work stopped early.
    if listings and scan.shard.stamp and "" not in scan.faults:
        text = json.dumps({"version": _LISTING_VERSION, "result": result, "scan": scan.stored()})
        files.write_atomically(file_for(listings, scan.shard, ".listing"), text.encode())
    return scan, Passed(result, failures.causes)


class TarPass(Generic[T]):
    """Give `scan` to `read_corpus`, which then calls it in place of its own pass over the tars."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.passed: dict[str, Passed] = {}  # By the tar's path.

    def scan(
        self, work: Work[T], tars: Tars, splits: Splits, listings: Path | None = None
    ) -> Generator[TarScan, None, None]:
        """List each tar in a worker, and run `work` on its audio meanwhile.

        With a folder for `listings`, each listing and result is kept there as JSON, and a later
        run does not open a tar that has not changed.
        """
        passes = self._runner.stream(functools.partial(_pass_over, work, splits, listings), tars)
        with contextlib.closing(passes):
            for scan, passed in passes:
                self.passed[scan.shard.path] = passed
                yield scan

    def claim(
        self: "TarPass[dict[str, Any]]", utterances: Iterable[Utterance], failed: IdMap
    ) -> tuple[dict[str, Any], list[Utterance]]:
        """Return the results by id and the utterances that have none. Failures go to `failed`."""
        found, rest = {}, []
        for each in utterances:
            tar = (
                None if isinstance(each.audio, str) else self.passed.get(each.audio.container.path)
            )
            if tar and (place := place_in_tar(each)) in tar.failed:
                failed[each.key] = tar.failed[place]
            elif tar and place in tar.result:
                found[each.key] = tar.result[place]
            else:
                rest.append(each)
        return found, rest
