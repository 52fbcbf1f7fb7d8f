"""Runs jobs on local threads, or on any `concurrent.futures` executor."""

import contextlib
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import FastfeatError, FileError, missing_extra
from fastfeat._base.pickling import public

if TYPE_CHECKING:
    from concurrent.futures import Executor

J = TypeVar("J")
R = TypeVar("R")

MAX_JOBS = 100_000
_MAX_THREADS = 256

_this_thread = threading.local()


@public
class Progress(NamedTuple):
    """How far a run has come."""

    done: int
    """Utterances finished, failed ones included."""
    total: int
    seconds: float
    """Audio in those that succeeded."""


class _Abandoned(BaseException):
    pass


def job_count(nj: int | None) -> int:
    """`nj`, or the number of cores that this process may use."""
    if nj is not None:
        return whole_number("nj", nj, 1, MAX_JOBS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def stop_if_abandoned() -> None:
    """Jobs call this between utterances, so that Ctrl-C or another's error ends them soon."""
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set():
        raise _Abandoned


def _run_jobs(
    function: Callable[[J], R], jobs: Sequence[J], nj: int | None, executor: "Executor | None"
) -> Generator[R, None, None]:
    """Yield the results as they come. Close the iterator to abandon the rest."""
    threads = min(job_count(nj), len(jobs), _MAX_THREADS)
    if executor is None and threads <= 1:
        yield from map(function, jobs)
    elif executor is None:
        from concurrent.futures import ThreadPoolExecutor

        stop = threading.Event()
        with ThreadPoolExecutor(threads, "fastfeat", setattr, (_this_thread, "stop", stop)) as pool:
            try:
                yield from _gather(pool, function, jobs)
            finally:
                stop.set()
    else:
        try:
            yield from _gather(executor, function, jobs)
        except FastfeatError:
            raise
        except Exception as error:  # Each executor has its own errors for a lost worker.
            raise FastfeatError(f"A worker failed: {error!r}. Run this again to go on.") from error


def _gather(executor: "Executor", function: Callable[[J], R], jobs: Sequence[J]) -> Iterator[R]:
    from concurrent.futures import as_completed

    pending = {executor.submit(function, job) for job in jobs}
    try:
        for future in as_completed(pending):
            pending.remove(future)
            yield future.result()
    finally:
        for future in pending:
            future.cancel()


class Runner(NamedTuple):
    """Where jobs run, and who is told of their progress."""

    nj: int | None
    executor: "Executor | None"
    progress: Callable[[Progress], None] | None

    def run(
        self,
        function: Callable[[J], R],
        jobs: Sequence[J],
        measure: Callable[[R], tuple[int, float]],
        total: int,
    ) -> list[R]:
        """`measure` gives the utterances and the seconds of audio in a result."""
        results, done, seconds = [], 0, 0.0
        report = self.progress or (lambda progress: None)
        report(Progress(0, total, 0.0))
        with contextlib.closing(_run_jobs(function, jobs, self.nj, self.executor)) as stream:
            for result in stream:
                results.append(result)
                count, duration = measure(result)
                done, seconds = done + count, seconds + duration
                report(Progress(done, total, seconds))
        return results


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator["Executor"]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("`scheduler`", "Dask's distributed", "cluster") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"There is no Dask scheduler at {address}: {error}") from None
    with client:
        # Jobs read and write files, so Dask must not reuse the result of an equal one.
        yield client.get_executor(pure=False)
