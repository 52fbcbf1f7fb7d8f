"""Cuts a corpus into shards. The cuts do not depend on the number of jobs."""

import contextlib
import itertools
import math
import operator
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from fastfeat._base.errors import FastfeatError
from fastfeat._base.textfile import encode
from fastfeat.corpus.records import Packed, Utterance
from fastfeat.io.audio.known_commands import known_command
from fastfeat.io.audio.probe import probe
from fastfeat.io.packed import Container

T = TypeVar("T")

_FEWEST_SHARDS = 32
_MOST_RECORDINGS_IN_A_SHARD = 512
# Workers share a recording whose segments last longer than the first, in pieces of the second.
_LONG_SECONDS, _PIECE_SECONDS = 3600, 900

_key = operator.attrgetter("key")


class _Order(NamedTuple):
    """Utterances as they are read, and positions among them."""

    utterances: list[Utterance]
    joints: Sequence[int]  # Where a shard may start.
    wanted: set[int]  # Where a new one should: at a container, or a piece of a long recording.


def recording_of(utterance: Utterance) -> object:
    """Equal for utterances that are decoded together. A command runs once for each recording."""
    audio = utterance.audio
    return (audio, utterance.recording) if isinstance(audio, str) else audio


def by_recording(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    groups: dict[object, list[Utterance]] = {}
    for each in utterances:
        groups.setdefault(recording_of(each), []).append(each)
    return list(groups.values())


def container_of(utterance: Utterance) -> Container | None:
    return None if isinstance(utterance.audio, str) else utterance.audio.container


def by_key(utterances: Sequence[Utterance]) -> list[Utterance]:
    """In Kaldi's order."""
    is_ascii = "".join(map(_key, utterances)).isascii()
    return sorted(utterances, key=_key if is_ascii else lambda each: encode(each.key))


def _is_seekable(audio: str | Packed) -> bool:
    """Whether a worker can read a part without fetching or decoding all of the recording."""
    if not isinstance(audio, str):
        return False
    path = command.path if (command := known_command(audio)) else audio
    if not os.path.isfile(path) or path.endswith(".gz"):
        return False
    with contextlib.suppress(FastfeatError):
        return probe(Path(path), decode=False).length is not None
    return False


def _piece_starts(recording: list[Utterance]) -> list[int]:
    """Positions in a recording's utterances; none unless it is worth sharing."""
    lengths = [max(each.segment.end - each.segment.start, 0) for each in recording if each.segment]
    if sum(lengths) <= _LONG_SECONDS or not _is_seekable(recording[0].audio):
        return []
    pieces = [seconds // _PIECE_SECONDS for seconds in itertools.accumulate(lengths, initial=0.0)]
    return [at for at in range(len(lengths)) if at == 0 or pieces[at] != pieces[at - 1]]


def _place_in_container(recording: list[Utterance]) -> tuple[object, ...]:
    audio = recording[0].audio
    return () if isinstance(audio, str) else (audio.container, audio.address)


def _reading_order(utterances: Sequence[Utterance]) -> _Order:
    ordered = by_key(utterances)
    if not any(each.segment or type(each.audio) is Packed for each in ordered):
        return _Order(ordered, range(len(ordered)), set())
    groups = by_recording(ordered)
    ordered, joints, wanted = [], [], set()
    previous = None
    for recording in sorted(groups, key=_place_in_container):
        start, container = len(ordered), container_of(recording[0])
        pieces = [start + at for at in _piece_starts(recording)]
        if container != previous:
            pieces = [start]
        if pieces or container is None or container.divisible:
            joints += pieces or [start]
        wanted.update(pieces)
        ordered += recording
        previous = container
    return _Order(ordered, joints, wanted)


def batch_size(total: float, least: float = 1, most: float = math.inf) -> float:
    """A share of the work that keeps many workers busy, and does not depend on their number."""
    return min(max(total / _FEWEST_SHARDS, least), most)


def batches(
    items: Iterable[T], size: float, weight: Callable[[T], float] = lambda _: 1
) -> Iterator[list[T]]:
    """The items in order. A batch ends as soon as it weighs `size`."""
    batch: list[T] = []
    so_far = 0.0
    for item in items:
        batch.append(item)
        if (so_far := so_far + weight(item)) >= size:
            yield batch
            batch, so_far = [], 0.0
    if batch:
        yield batch


def _shard_size(recordings: int) -> int:
    """The number of recordings in a shard, which is a power of two."""
    return 1 << int(batch_size(recordings, most=_MOST_RECORDINGS_IN_A_SHARD)).bit_length() - 1


def _fresh_cuts(joints: Sequence[int], wanted: set[int], size: int) -> list[int]:
    bounds = [0, *(n for n, at in enumerate(joints) if n and at in wanted), len(joints)]
    return [at for first, last in itertools.pairwise(bounds) for at in joints[first:last:size]]


def _cuts_like_before(order: _Order, size: int, earlier: Collection[str]) -> list[int]:
    """A new recording joins the shard before it, which is cut anew only if it has doubled."""
    runs: list[list[int]] = []
    for at in order.joints:
        utterance = order.utterances[at]
        opens_container = at in order.wanted and container_of(utterance) is not None
        if not runs or opens_container or utterance.key in earlier:
            runs.append([])
        runs[-1].append(at)
    cuts = []
    for run in runs:
        is_kept = order.utterances[run[0]].key in earlier and len(run) <= 2 * size
        cuts += run[:1] if is_kept else _fresh_cuts(run, order.wanted, size)
    return cuts


def split(utterances: Sequence[Utterance], earlier: Collection[str] = ()) -> list[list[Utterance]]:
    """`earlier` has the first utterance of each shard of the last run.

    Those cuts are kept, so that a change to the corpus spoils only its own shard.
    """
    order = _reading_order(utterances)
    size = _shard_size(len(order.joints))
    if earlier and any(each.key in earlier for each in order.utterances):
        cuts = _cuts_like_before(order, size, earlier)
    else:
        cuts = _fresh_cuts(order.joints, order.wanted, size)
    return [order.utterances[a:b] for a, b in itertools.pairwise([*cuts, len(order.utterances)])]
