"""The utterances of one stage, on disk in shards, with their alignments and speakers' transforms.

Only the corpus decides the shards, and their results are added in order. So the model is the same
wherever and on however many workers they run.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base import files
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.dictionary import Entries
from fastfeat.postprocess.matrices import Floats
from fastfeat.training.projection import Projection, projection_for

UNALIGNED = 0  # In place of a transition-id.

# Each shard returns statistics of the size of the model, so small ones cost more than they gain.
_FEWEST_FRAMES, _MOST_FRAMES, _SHARDS_WANTED = 30_000, 150_000, 16


class StoredUtterance(NamedTuple):
    key: str
    speaker: str
    words: list[str]  # As the lexicon knows them.
    file: Path
    first_frame: int
    frames: int
    mean: Floats  # The speaker's, yet to be subtracted.
    margins: int = 0  # How many of the frames are noise that was put around it.

    @property
    def recorded_frames(self) -> int:
        return self.frames - self.margins


def save_array(path: Path, array: NDArray[Any]) -> None:
    with files.Transaction() as transaction, transaction.open(path, durable=False) as file:
        np.save(file, array)


def load_array(path: Path) -> NDArray[Any]:
    with files.blaming(path):
        return np.asarray(np.load(path, mmap_mode="r"))


@dataclass(frozen=True, eq=False)
class TrainingShard:
    """A speaker's utterances stand together. One who spans shards has a transform in each."""

    stem: Path
    utterances: list[StoredUtterance]
    entries: Entries  # For its own words.
    rejected: Sequence[int] = ()  # Utterances whose alignments are not to be learned from.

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

    def _file(self, kind: str) -> Path:
        return self.stem.with_suffix(f".{kind}.npy")

    def gather_features(self) -> None:
        """Copy them into one file, less their speakers' means, with no speaker adapted yet."""
        load = functools.lru_cache(maxsize=1)(load_array)
        parts = [
            load(each.file)[each.first_frame : each.first_frame + each.frames] - each.mean
            for each in self.utterances
        ]
        save_array(self._file("features"), np.concatenate(parts))
        self._file("transforms").unlink(missing_ok=True)

    def base_features(self) -> Floats:
        return load_array(self._file("features"))

    def features(self, lda: Floats | None, *, adapted: bool = True) -> Floats:
        """As a model takes them: with deltas or LDA, then with any transforms of the speakers."""
        base = self.base_features()
        shared = projection_for(lda, base.shape[1])
        transforms = self.transforms() if adapted else None
        out = np.empty((len(base), len(shared.weights)), np.float32)
        if transforms is None:
            shared.fill(out, base, self.bounds)
            return out
        for transform, bounds in zip(transforms, self.speaker_bounds(), strict=True):
            shared.then(transform).fill(out, base, bounds)
        return out

    def spliced_features(self, context: int) -> Floats:
        base = self.base_features()
        width = (2 * context + 1) * base.shape[1]
        out = np.empty((len(base), width), np.float32)
        Projection(np.eye(width), np.zeros(width)).fill(out, base, self.bounds)
        return out

    def transforms(self) -> Floats | None:
        path = self._file("transforms")
        return load_array(path) if path.exists() else None

    def save_transforms(self, transforms: Floats) -> None:
        save_array(self._file("transforms"), transforms)

    def alignment(self) -> Ints:
        """A transition-id for each frame."""
        ids = np.array(load_array(self._file("alignment")))
        for utterance in self.rejected:
            ids[self.rows_of(utterance)] = UNALIGNED
        return ids

    def save_alignment(self, ids: Ints) -> None:
        save_array(self._file("alignment"), ids)

    def paths(self) -> Iterator[tuple[int, Ints]]:
        """The number of each utterance that is aligned, and its transition-ids."""
        ids = self.alignment()
        for number in range(len(self.utterances)):
            if (path := ids[self.rows_of(number)])[0] != UNALIGNED:
                yield number, path


def cut_into_shards(
    utterances: Sequence[StoredUtterance], entries: Entries, folder: Path
) -> list[TrainingShard]:
    """A shard ends with a speaker, unless that would make it much too long."""
    total = sum(each.frames for each in utterances)
    size = min(max(total // _SHARDS_WANTED, _FEWEST_FRAMES), _MOST_FRAMES)
    groups: list[list[StoredUtterance]] = [[]]
    frames = 0
    for each in sorted(utterances, key=lambda each: (each.speaker, each.key)):
        is_new_speaker = groups[-1] and groups[-1][-1].speaker != each.speaker
        if frames >= (size if is_new_speaker else size + _FEWEST_FRAMES):
            groups.append([])
            frames = 0
        groups[-1].append(each)
        frames += each.frames
    shards = []
    for number, group in enumerate(groups):
        own = {word: entries[word] for each in group for word in each.words}
        shards.append(TrainingShard(folder / f"shard-{number}", group, own))
    return shards
