"""CMVN statistics: summed by speaker in each shard, and then over the shards."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import InputError, located
from fastfeat.postprocess.cmvn import Stats, add_stats


class StoredSums(NamedTuple):
    """A shard's sums. They wait on disk, since there may be a speaker for each utterance."""

    speakers: list[str]
    path: Path  # Bare float64 values: the statistics of each speaker in turn.

    def save(self, sums: dict[str, Stats]) -> None:
        with files.Transaction(under_lock=False) as transaction:
            values = b"".join(sums[speaker].tobytes() for speaker in self.speakers)
            transaction.write(self.path, values, durable=False)

    def load(self) -> dict[str, Stats]:
        with files.blaming(self.path):
            values = np.fromfile(self.path).reshape(len(self.speakers), 2, -1)
        return dict(zip(self.speakers, values, strict=True))


def over_shards(
    speakers: Sequence[Sequence[str]], sums: Iterable[dict[str, Stats]]
) -> Iterator[tuple[str, Stats]]:
    """Each speaker's total, as soon as their last shard is in. Both arguments are by shard."""
    shards_left = Counter(speaker for own in speakers for speaker in own)
    totals: dict[str, Stats] = {}
    for own, part in zip(speakers, sums, strict=True):
        for speaker in own:
            try:
                if speaker in part:
                    totals[speaker] = add_stats(totals.get(speaker), part[speaker])
            except InputError as error:
                raise located(f"The speaker {speaker}", error) from None
            shards_left[speaker] -= 1
            if not shards_left[speaker] and speaker in totals:
                yield speaker, totals.pop(speaker)
