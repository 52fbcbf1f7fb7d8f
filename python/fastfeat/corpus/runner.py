"""Hands a corpus's jobs to workers, and returns their results in order, with progress."""

import contextlib
import os
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import warn
from fastfeat._base.pickling import public
from fastfeat.corpus import workers

if TYPE_CHECKING:
    from concurrent.futures import Executor

J = TypeVar("J")
R = TypeVar("R")

MAX_JOBS = 100_000
_MAX_WORKERS = 256  # Each takes three of the usual 1,024 file descriptors.
_AHEAD_FOR_EACH_WORKER = 4


@public
class Progress(NamedTuple):
    """How far a run has come."""

    done: int
    """Utterances finished, failed ones included."""
    total: int
    seconds: float
    """Audio in those that succeeded."""


def job_count(nj: int | None) -> int:
    """`nj`, or the number of cores that this process may use."""
    if nj is not None:
        return whole_number("nj", nj, 1, MAX_JOBS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Runner(NamedTuple):
    """Where jobs run, and who is told of their progress.

    A job's warnings are raised again here, in the driver. The function, the jobs and the results
    must pickle, since they may go to an executor.
    """

    nj: int | None
    executor: "Executor | None"
    progress: Callable[[Progress], None] | None

    def _workers(
        self, function: Callable[[J], R], jobs: Sequence[J], threads: bool
    ) -> contextlib.AbstractContextManager[workers.Workers]:
        count = min(job_count(self.nj), len(jobs), _MAX_WORKERS)
        if self.executor is not None:
            return workers.on_executor(function, jobs, self.executor)
        if count <= 1:
            return workers.in_this_thread(function, jobs)
        if threads or not workers.can_fork():
            return workers.on_threads(function, jobs, count)
        return workers.on_processes(function, jobs, count)

    def stream(
        self, function: Callable[[J], R], jobs: Sequence[J], *, threads: bool = False
    ) -> Generator[R, None, None]:
        """Yield the results in the jobs' order, with only a few for each worker held at once.

        Close the generator to abandon the rest. `threads` suits jobs that are nearly all native.
        """
        ahead = min(_AHEAD_FOR_EACH_WORKER * job_count(self.nj), workers.MOST_SUBMITTED)
        if self.executor is not None and self.nj is None:
            ahead = workers.MOST_SUBMITTED // _AHEAD_FOR_EACH_WORKER  # Its size is unknown.
        early: dict[int, workers.Finished] = {}
        with workers.heeding_children(), self._workers(function, jobs, threads) as pool:
            for number in range(min(ahead, len(jobs))):
                pool.submit(number)
            for number in range(len(jobs)):
                while number not in early:
                    finished = pool.next_done()
                    early[finished.number] = finished
                if number + ahead < len(jobs):
                    pool.submit(number + ahead)
                yield _result_of(early.pop(number))

    def run(
        self,
        function: Callable[[J], R],
        jobs: Sequence[J],
        measure: Callable[[R], tuple[int, float]],
        total: int,
    ) -> list[R]:
        """All results, in the jobs' order. `measure` gives the utterances and seconds in one."""
        tally = self.tally(total)
        ahead = len(jobs) if self.executor is not None else workers.MOST_SUBMITTED
        results = {}
        with workers.heeding_children(), self._workers(function, jobs, threads=False) as pool:
            for number in range(min(ahead, len(jobs))):
                pool.submit(number)
            for number in range(ahead, ahead + len(jobs)):
                finished = pool.next_done()
                if number < len(jobs):
                    pool.submit(number)
                results[finished.number] = _result_of(finished)
                tally(*measure(finished.result))
        return [results[number] for number in range(len(jobs))]

    def tally(self, total: int) -> Callable[[int, float], None]:
        """Start reporting progress. Call the result with the utterances and seconds just done."""
        so_far = Progress(0, total, 0.0)

        def add(utterances: int, seconds: float) -> None:
            nonlocal so_far
            so_far = Progress(so_far.done + utterances, total, so_far.seconds + seconds)
            if self.progress:
                self.progress(so_far)

        add(0, 0.0)
        return add


def _result_of(finished: workers.Finished) -> Any:
    for message in finished.warnings:
        warn(message)
    return finished.result
