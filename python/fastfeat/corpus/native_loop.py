"""The core's shard loop: decoding, resampling, features, compression and CMVN sums in one call.

It takes MP3, Opus, Vorbis, AAC and 16-bit WAV and FLAC about which there is nothing to say, and
declines the rest.
"""

import itertools
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import FastfeatError
from fastfeat.corpus.decode import ITEM_ERRORS, Access, FetchedRecording, names_channels
from fastfeat.corpus.recipe import Computed, Recipe, Wanted, package, utterance_seed
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.features.options import needs_resampling
from fastfeat.features.plan_computer import PlanComputer
from fastfeat.features.sinc import SincFilter, resampling_rates, sinc_filter
from fastfeat.features.utterance import subtract_mean
from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.audio.segments import MIN_LENGTH
from fastfeat.io.objects.compressed import compressed_header
from fastfeat.io.streams import in_folder
from fastfeat.io.tables.specifiers import split_location

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ITEMS_IN_A_CALL = 32
_ARENA_BYTES = 1 << 24  # Only its start is touched, unless an utterance is long.
_PATH, _FLAC_PATH, _BYTES = range(3)
_NO_SEGMENT = -1.0
_ONLY_CHANNEL, _MIXED_DOWN = -1, -2
_MOST_CHANNELS = 1 << 16

_this_thread = threading.local()


class LoopSettings(NamedTuple):
    """csrc/corpus/shard_loop.h describes this and LoopItem."""

    offset: int
    slack: int
    shift: int
    threads: int
    preferred_rate: int
    shortest_utterance: float
    shortest_segment: float
    compress: bool
    stats: bool


class LoopItem(NamedTuple):
    recording: int
    content: bytes
    kind: int
    start: float
    end: float
    channel: int
    copies: list[tuple[int, float]]  # The seed and the scale of each.


class LoopResult(NamedTuple):
    copies: list[Computed]  # Empty if the utterance is declined.
    header: tuple[int, int, int] | None  # The rate, channels and length of a WAV, FLAC or MP3.


def _arena() -> "NDArray[np.uint8]":
    """A thread keeps its own, since the system would clear a new one for each shard."""
    if not hasattr(_this_thread, "arena"):
        _this_thread.arena = np.empty(_ARENA_BYTES, np.uint8)
    return _this_thread.arena


def _content(recording: FetchedRecording, access: Access) -> tuple[bytes, int] | None:
    """The file or its path, and which of these it is."""
    entry = recording.content
    if not isinstance(entry, str):
        return None if recording.effects else (entry, _BYTES)
    if entry.endswith("|"):
        command = known_command(entry)
        if command and command.format == "flac":
            return os.fsencode(in_folder(access.cwd, command.path)), _FLAC_PATH
        return None
    if entry == "-" or entry.endswith(".gz") or split_location(entry)[0] != entry:
        return None
    return os.fsencode(in_folder(access.cwd, entry)), _PATH


class NativeLoop:
    def __init__(
        self, computer: PlanComputer, recipe: Recipe, wanted: Wanted, access: Access
    ) -> None:
        self._computer, self._recipe, self._wanted = computer, recipe, wanted
        self._access = access
        self._is_final = not (recipe.needs_finishing or computer.subtracts_mean)
        settings = LoopSettings(
            offset=computer.plan.offset,
            slack=computer.plan.slack,
            shift=computer.plan.shift,
            threads=recipe.extractor.threads,
            preferred_rate=recipe.preferred_rate or 0,
            # With a margin: Python decides the close cases, as Kaldi's float32 does.
            shortest_utterance=recipe.utterance.min_duration * 1.001,
            shortest_segment=MIN_LENGTH * 1.001,
            compress=wanted.compressed and self._is_final,
            stats=wanted.stats and self._is_final,
        )
        self._loop = _core.ShardLoop(computer.engine.native, settings)
        self._recording_numbers = itertools.count()
        # Without dither and gains, every utterance asks for the same copies.
        varies = computer.plan.dither or recipe.perturbation.volume
        self._alike = None if varies else self._copies(Utterance("", "", ""))

    def compute(self, recordings: list[FetchedRecording]) -> Iterator[LoopResult]:
        """One result for each utterance.

        Their arrays are overwritten once this thread asks any loop for another utterance.
        """
        items: dict[str, LoopItem | None] = {}
        for recording in recordings:
            items.update(self._items(recording))
        results = self._run([item for item in items.values() if item])
        for key, item in items.items():
            matrices, header = next(results) if item else ([], None)
            yield LoopResult(self._computed(key, matrices) if matrices else [], header)

    def _items(self, recording: FetchedRecording) -> Iterator[tuple[str, LoopItem | None]]:
        content, number = _content(recording, self._access), next(self._recording_numbers)
        mixes = self._recipe.mix_down and not names_channels(recording.utterances)
        for utterance in recording.utterances:
            channel = self._channel(utterance, mixes)
            if content is None or channel is None or utterance.warp is not None:
                yield utterance.key, None
                continue
            segment, copies = utterance.segment, self._alike or self._copies(utterance)
            start, end = (segment.start, segment.end) if segment else (_NO_SEGMENT, _NO_SEGMENT)
            yield utterance.key, LoopItem(number, *content, start, end, channel, copies)

    def _channel(self, utterance: Utterance, mixes: bool) -> int | None:
        """None where the choices conflict."""
        chosen = self._recipe.utterance.channel
        if utterance.segment and (own := utterance.segment.channel) is not None:
            return own if chosen <= 0 and own <= _MOST_CHANNELS else None
        return chosen if chosen >= 0 else _MIXED_DOWN if mixes else _ONLY_CHANNEL

    def _copies(self, utterance: Utterance) -> list[tuple[int, float]]:
        extractor, perturbation = self._recipe.extractor, self._recipe.perturbation
        return [
            (
                utterance_seed(extractor.seed, copy.prefix + utterance.seed_name),
                (extractor.scale or 1.0) * perturbation.gain(copy, utterance),
            )
            for copy in perturbation.copies
        ]

    def _run(self, items: list[LoopItem]) -> Iterator[tuple[list[Any], Any]]:
        """A call returns early when it holds enough to write, or meets a new sample rate."""
        done = 0
        while done < len(items):
            stop_if_abandoned()
            results, new_rate = self._loop.run(items[done : done + _ITEMS_IN_A_CALL], _arena())
            if new_rate:
                self._loop.add_rate(new_rate, self._filters(new_rate))
            done += len(results)
            yield from results

    def _filters(self, rate: int) -> list[SincFilter | None]:
        """For each copy, where it is resampled. With no list, audio at this rate is declined."""
        options, copies = self._recipe.extractor, self._recipe.perturbation.copies
        try:
            needs_resampling(options, rate)
            pairs = [resampling_rates(rate, c.speed, options.sample_frequency) for c in copies]
            return [None if old == new else sinc_filter(old, new) for old, new in pairs]
        except FastfeatError:
            return []

    def _computed(self, key: str, matrices: list[Any]) -> list[Computed]:
        copies = []
        for copy, matrix in zip(self._recipe.perturbation.copies, matrices, strict=True):
            frames, seconds, values, packing, stats = matrix
            own_key, seconds = copy.prefix + key, seconds / copy.speed
            if packing:
                kind, low, span = packing
                values = [compressed_header(kind, low, span, frames, self._computer.dim), values]
            if self._is_final:
                copies.append(Computed(own_key, frames, seconds, values, stats))
                continue
            if self._computer.subtracts_mean:
                subtract_mean(values)
            try:
                copies.append(package(own_key, self._recipe.finish(values), seconds, self._wanted))
            except ITEM_ERRORS:
                return []
        return copies
