"""The utterances of one stage, in shards: features on disk, alignments and transforms in memory.

Only the corpus decides the shards, and their results are added in order, so the model is the same
on any number of workers. A job returns its result and replaces no file, so it is safe to repeat.
"""

import contextlib
import dataclasses
import functools
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base import files
from fastfeat._base.matrices import Floats
from fastfeat.align.with_dictionary import TranscriptWords
from fastfeat.corpus.feature_store import StoredFeatures
from fastfeat.corpus.runner import Runner
from fastfeat.gmm.mixtures import Doubles
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.dictionary import Entries
from fastfeat.postprocess.context import add_deltas

R = TypeVar("R")

UNALIGNED = 0  # In place of a transition-id.

# Each shard returns statistics of the size of the model, so small ones cost more than they gain.
_FEWEST_FRAMES, _MOST_FRAMES, _SHARDS_WANTED = 30_000, 150_000, 16
_DELTA_REACH = 4  # Frames on each side, for second differences.


class TrainingUtterance(NamedTuple):
    key: str
    speaker: str  # Empty if it is unknown, until the utterances are grouped by voice.
    words: list[str]  # As the lexicon knows them.
    stored: StoredFeatures
    mean: Floats | float = 0.0  # The speaker's, yet to be subtracted.
    padding: int = 0  # How many of the frames are noise that was put around it.
    transcript: TranscriptWords | None = None  # Only if it is to be cut.

    @property
    def seconds(self) -> float:
        return self.frames / 100

    @property
    def frames(self) -> int:
        return self.stored.frames

    def features(self) -> Floats:
        return self.stored.load() - self.mean


def count_frames(utterances: Iterable[TrainingUtterance]) -> int:
    """As recorded."""
    return sum(each.frames - each.padding for each in utterances)


def _front_end(lda: Floats | None, dim: int) -> tuple[Doubles, Doubles]:
    """Deltas, or splicing and `lda`, as the weights and offsets of a map of spliced frames."""
    if lda is None:
        width = 2 * _DELTA_REACH + 1
        responses = add_deltas(np.eye(width))[_DELTA_REACH].reshape(-1, width)
        return np.kron(responses, np.eye(dim)), np.zeros(len(responses) * dim)
    matrix = lda.astype(np.float64)
    if matrix.shape[1] % dim:
        return matrix[:, :-1], matrix[:, -1]
    return matrix, np.zeros(len(matrix))


@dataclass(frozen=True, eq=False)
class TrainingShard:
    """A speaker's utterances stand together. One who spans shards has a transform in each."""

    utterances: list[TrainingUtterance]
    entries: Entries  # For its own words.
    stored: StoredFeatures  # Of all its utterances, less their means.
    alignment: NDArray[Any] = field(default_factory=lambda: np.zeros(0, np.uint16))
    """A transition-id for each frame, in the smallest type that holds them."""
    transforms: Floats | None = None
    """Each speaker's fMLLR transform."""

    @functools.cached_property
    def bounds(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(each.frames for each in self.utterances)])

    def rows_of(self, utterance: int) -> slice:
        return slice(self.bounds[utterance], self.bounds[utterance + 1])

    def speaker_bounds(self) -> Iterator[NDArray[np.int64]]:
        """For each speaker, the part of `bounds` that is theirs."""
        first = 0
        for _, own in itertools.groupby(each.speaker for each in self.utterances):
            end = first + len(list(own))
            yield self.bounds[first : end + 1]
            first = end

    def features(self, lda: Floats | None, *, adapted: bool = True) -> Floats:
        """As a model takes them: with deltas or LDA, then with any transforms of the speakers.

        That is one affine map, and applying it anew is faster than reading its result from disk.
        """
        frames = self.stored.load()
        weights, offsets = _front_end(lda, self.stored.dim)
        out = np.empty((len(frames), len(weights)), np.float32)
        if self.transforms is None or not adapted:
            _core.project_frames(frames, self.bounds, weights, offsets, out)
            return out
        for transform, bounds in zip(self.transforms, self.speaker_bounds(), strict=True):
            linear, shift = transform[:, :-1], transform[:, -1]
            _core.project_frames(frames, bounds, linear @ weights, linear @ offsets + shift, out)
        return out

    def transition_ids(self) -> Ints:
        return self.alignment.astype(np.int32)

    def with_alignment(self, ids: Ints) -> "TrainingShard":
        return dataclasses.replace(self, alignment=ids.astype(np.min_scalar_type(ids.max())))

    def paths(self) -> Iterator[tuple[TrainingUtterance, Ints]]:
        """Each utterance that is aligned, with its transition-ids."""
        ids = self.transition_ids()
        for number, utterance in enumerate(self.utterances):
            if (path := ids[self.rows_of(number)])[0] != UNALIGNED:
                yield utterance, path


@dataclass
class TrainingSet:
    """The shards of a stage, and the workers that go through them."""

    shards: list[TrainingShard]
    runner: Runner
    on_iteration: Callable[[int, float], None] = lambda number, mean_log_likelihood: None
    widens_beam: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """For each utterance that the latest alignment set aside, the cause."""

    def map(self, job: Callable[..., R], *arguments: Any, threads: bool = True) -> Iterator[R]:
        """Yield `job(*arguments, shard)` for each shard in order."""
        function = functools.partial(job, *arguments)
        with contextlib.closing(self.runner.stream(function, self.shards, threads=threads)) as done:
            yield from done

    def sum(self, job: Callable[..., R], *arguments: Any) -> R:
        return functools.reduce(operator.iadd, self.map(job, *arguments))


def group_into_shards(utterances: Sequence[TrainingUtterance]) -> list[list[TrainingUtterance]]:
    """A shard ends with a speaker, unless that would make it much too long."""
    total = sum(each.frames for each in utterances)
    size = min(max(total // _SHARDS_WANTED, _FEWEST_FRAMES), _MOST_FRAMES)
    groups: list[list[TrainingUtterance]] = [[]]
    frames = 0
    for each in sorted(utterances, key=lambda each: (each.speaker, each.key)):
        is_new_speaker = groups[-1] and groups[-1][-1].speaker != each.speaker
        if frames >= (size if is_new_speaker else size + _FEWEST_FRAMES):
            groups.append([])
            frames = 0
        groups[-1].append(each)
        frames += each.frames
    return groups


def _gather(folder: Path, utterances: list[TrainingUtterance]) -> StoredFeatures:
    frames = np.concatenate([each.features() for each in utterances])
    path = folder / f"{os.urandom(8).hex()}.features"  # A repeated job takes another name.
    with files.writing(path, durable=False) as file:
        file.write(frames.data)
    return utterances[0].stored._replace(path=path, offset=0, frames=len(frames))


@contextlib.contextmanager
def training_set(
    utterances: Sequence[TrainingUtterance], entries: Entries, folder: Path, runner: Runner
) -> Iterator[TrainingSet]:
    """Each shard's features are copied into a file in `folder`, which lasts for the block."""
    groups = group_into_shards(utterances)
    gathered = list(runner.stream(functools.partial(_gather, folder), groups, threads=True))
    shards = [
        TrainingShard(group, {word: entries[word] for each in group for word in each.words}, file)
        for group, file in zip(groups, gathered, strict=True)
    ]
    yield TrainingSet(shards, runner)
    for file in gathered:
        with contextlib.suppress(OSError):  # Windows keeps a file that a repeated job still reads.
            file.path.unlink()
