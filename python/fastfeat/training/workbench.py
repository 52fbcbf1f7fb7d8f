"""What a stage works with: its shards, the workers, and someone to tell of its progress."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastfeat.corpus.runner import Runner
from fastfeat.training.stored_shards import TrainingShard

R = TypeVar("R")


@dataclass
class Workbench:
    shards: list[TrainingShard]
    runner: Runner
    on_iteration: Callable[[int, float], None] = lambda number, mean_log_likelihood: None
    widens_beam: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    """Why the latest alignment of the shards is not learned from, for each such utterance."""

    def each(self, job: Callable[..., R], *arguments: Any, threads: bool = True) -> Iterator[R]:
        """Yield `job(*arguments, shard)` for each shard in order."""
        function = functools.partial(job, *arguments)
        with contextlib.closing(self.runner.stream(function, self.shards, threads=threads)) as done:
            yield from done

    def run(self, job: Callable[..., None], *arguments: Any) -> None:
        for _ in self.each(job, *arguments):
            pass

    def total(self, job: Callable[..., R], *arguments: Any) -> R:
        return functools.reduce(operator.iadd, self.each(job, *arguments))
