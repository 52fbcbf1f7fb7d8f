"""Work on the audio of a compressed or remote tar during the pass that lists it.

Ids are settled only when all tars are listed, so each result waits under its place in the tar.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from fastfeat.corpus.decode import Failures, FetchedRecording
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources.rows import lone_utterance
from fastfeat.corpus.sources.splits import Splits
from fastfeat.corpus.sources.tar_scan import Listed, TarScan, bare_rows
from fastfeat.datadir.layout import IdMap

T = TypeVar("T")

# Gives a result for each utterance's key, or adds a failure. It must take all the recordings.
Work = Callable[[Iterable[FetchedRecording], Failures], dict[str, T]]


def place_in_tar(utterance: Utterance) -> str:
    """Identify an utterance's samples without its id: by the member and the times."""
    assert isinstance(utterance.audio, Packed)
    times = utterance.segment and utterance.segment[1:]
    return f"{utterance.audio.address} {utterance.audio.name} {times}"


def scanned_recordings(
    scan: TarScan, listed: Listed | None, splits: Splits
) -> Iterator[FetchedRecording]:
    """Runs the scan. The utterances have numbers for ids, and their texts may be yet to come."""
    numbers = map(str, itertools.count())
    for sample, content in scan.run(with_audio=True):
        if content is not None and splits.takes_member(sample.folders):
            rows = bare_rows(sample, listed)
            if utterances := [lone_utterance(row, next(numbers)) for row in rows]:
                yield FetchedRecording(utterances, content)


def _scan_tar(
    work: Work[T], splits: Splits, tar: tuple[str, Listed | None]
) -> tuple[TarScan, dict[str, T], IdMap]:
    """Return the scan, the results and the causes of failures, the last two by `place_in_tar`."""
    scan, failures = TarScan(tar[0]), Failures()
    places: dict[str, str] = {}

    def recordings() -> Iterator[FetchedRecording]:
        for recording in scanned_recordings(scan, tar[1], splits):
            places.update((each.key, place_in_tar(each)) for each in recording.utterances)
            yield recording

    results = {places[key]: result for key, result in work(recordings(), failures).items()}
    return scan, results, {places[key]: cause for key, cause in failures.causes.items()}


class TarPass(Generic[T]):
    """`scan` takes the place of a source's own pass over its tars, and `claim` comes after it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._by_tar: dict[str, tuple[dict[str, T], IdMap]] = {}

    def scan(
        self, work: Work[T], tars: Sequence[tuple[str, Listed | None]], splits: Splits
    ) -> Generator[TarScan, None, None]:
        passes = self._runner.stream(functools.partial(_scan_tar, work, splits), tars)
        with contextlib.closing(passes):
            for scan, results, causes in passes:
                self._by_tar[scan.shard.path] = results, causes
                yield scan

    def claim(
        self, utterances: Iterable[Utterance], failed: IdMap
    ) -> tuple[dict[str, T], list[Utterance]]:
        """The results by id, and the utterances that are still to be done. Adds to `failed`."""
        found, rest = {}, []
        for each in utterances:
            if isinstance(each.audio, str) or each.audio.container.path not in self._by_tar:
                rest.append(each)
                continue
            results, causes = self._by_tar[each.audio.container.path]
            if (place := place_in_tar(each)) in causes:
                failed[each.key] = causes[place]
            elif place in results:
                found[each.key] = results[place]
            else:
                rest.append(each)
        return found, rest
