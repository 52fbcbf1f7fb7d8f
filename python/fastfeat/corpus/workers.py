"""The four places where jobs run: this thread, other threads, forked processes, or an executor.

Each is a `Workers`, which takes the numbers of jobs in `submit` and hands back finished ones from
`next_done`. Jobs reach them through `Runner`.
"""

import atexit
import collections
import contextlib
import gc
import os
import queue
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base.errors import FastfeatError, FileError, collecting_warnings, missing_extra

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from multiprocessing.connection import Connection

Function = Callable[[Any], Any]

# Their numbers wait in a pipe, and this many fit into the smallest that a system gives.
MOST_SUBMITTED = 1024
_NUMBER_BYTES = 4
_SECONDS_TO_STOP = 0.5

_this_thread = threading.local()
# A process pool that is collected just as the program ends races with Python's exit handler, which
# then prints a traceback. So the last one is kept, for that handler to shut down.
_last_process_pool: collections.deque["Executor"] = collections.deque(maxlen=1)
# It goes after that handler, since its clean-up needs the modules that Python then frees.
atexit.register(_last_process_pool.clear)


class Finished(NamedTuple):
    number: int
    result: Any
    warnings: list[str]


class Workers(NamedTuple):
    submit: Callable[[int], object]
    next_done: Callable[[], Finished]


class _Abandoned(BaseException):
    pass


def stop_if_abandoned() -> None:
    """Jobs call this between utterances, so that Ctrl-C or another's error ends them soon."""
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set():
        raise _Abandoned


def _run_job(function: Function, number: int, job: Any) -> Finished:
    with collecting_warnings() as messages:
        return Finished(number, function(job), messages)


def _or_raise(outcome: Finished | BaseException) -> Finished:
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


@contextlib.contextmanager
def in_this_thread(function: Function, jobs: Sequence[Any]) -> Iterator[Workers]:
    waiting: collections.deque[int] = collections.deque()

    def run_next() -> Finished:
        number = waiting.popleft()
        return _run_job(function, number, jobs[number])

    yield Workers(waiting.append, run_next)


@contextlib.contextmanager
def on_threads(function: Function, jobs: Sequence[Any], count: int) -> Iterator[Workers]:
    """Daemon threads: ThreadPoolExecutor's would keep the program alive for a hung pipe."""
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    done: queue.SimpleQueue[Finished | BaseException] = queue.SimpleQueue()
    stop = threading.Event()

    def work() -> None:
        _this_thread.stop = stop
        try:
            while (number := waiting.get()) is not None and not stop.is_set():
                done.put(_run_job(function, number, jobs[number]))
        except BaseException as error:
            done.put(error)

    threads = [threading.Thread(target=work, name="fastfeat", daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield Workers(waiting.put, lambda: _or_raise(done.get()))
    finally:
        stop.set()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for _ in threads:
            waiting.put(None)
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


def can_fork() -> bool:
    """A fork copies the locks that other threads hold, and macOS's libraries do not survive one."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    import multiprocessing

    return not (multiprocessing.current_process().daemon or _has_native_threads())


def _thread_count() -> int:
    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        return 1


def _has_native_threads() -> bool:
    """Such as pyarrow's, which Python does not count.

    numpy's OpenBLAS ends its own whenever the process forks, so a trial fork leaves the others.
    """
    if _thread_count() == 1:
        return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (child := os.fork()):
            os._exit(0)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    return _thread_count() > 1


@contextlib.contextmanager
def heeding_children() -> Iterator[None]:
    """While SIGCHLD is ignored, no worker can be waited for, and every command seems to succeed."""
    is_ignored = hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
    if not is_ignored or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _die_with_the_driver() -> None:
    import multiprocessing

    if driver := multiprocessing.parent_process():
        driver.join()
        os.killpg(0, signal.SIGKILL)


def _serve(function: Function, jobs: Sequence[Any], numbers: int, done: "Connection") -> None:
    # The commands that it starts can then be ended with it. And they have no terminal: one that
    # asks for a password fails, where in the background it would be stopped for good.
    os.setsid()
    gc.freeze()  # Collecting would touch, and so copy, all of the driver's objects.
    threading.Thread(target=_die_with_the_driver, daemon=True).start()
    try:
        while True:
            number = int.from_bytes(os.read(numbers, _NUMBER_BYTES), "little")
            done.send(_run_job(function, number, jobs[number]))
    except Exception as error:
        if not isinstance(error, FastfeatError | OSError | MemoryError):
            traceback.print_exc()  # A bug, whose traceback does not travel with it.
        with contextlib.suppress(BrokenPipeError):
            done.send(error)


def _receive(connections: list["Connection"]) -> Finished:
    from multiprocessing.connection import wait

    ready: Any = wait(connections)[0]
    # To the back of the line, so that a busy driver starves none of them.
    connections.append(connections.pop(connections.index(ready)))
    try:
        outcome = ready.recv()
    except (EOFError, OSError):
        raise FastfeatError(
            "A worker process was killed, perhaps for want of memory. "
            "Run this again to go on, with a lower `nj` if it recurs."
        ) from None
    return _or_raise(outcome)


@contextlib.contextmanager
def on_processes(function: Function, jobs: Sequence[Any], count: int) -> Iterator[Workers]:
    """Forked, so they start in a millisecond, need no `__main__` guard, and share what is loaded.

    ProcessPoolExecutor would pickle each job, and can neither end a hung worker nor clear up
    after a killed driver.
    """
    import multiprocessing

    context = multiprocessing.get_context("fork")
    numbers, submissions = os.pipe()
    processes, connections = [], []

    def submit(number: int) -> None:
        os.write(submissions, number.to_bytes(_NUMBER_BYTES, "little"))

    try:
        for _ in range(count):
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(
                target=_serve, args=(function, jobs, numbers, theirs), daemon=True
            )
            with theirs:
                process.start()
            processes.append(process)
            connections.append(ours)
        yield Workers(submit, lambda: _receive(connections))
    finally:
        for process in processes:
            assert process.pid
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()  # It may have no group yet.
        for process, connection in zip(processes, connections, strict=False):
            process.join()
            with contextlib.suppress(ValueError):  # The program's own handler has reaped it.
                process.close()
            connection.close()
        os.close(numbers)
        os.close(submissions)


@contextlib.contextmanager
def on_executor(function: Function, jobs: Sequence[Any], executor: "Executor") -> Iterator[Workers]:
    from concurrent.futures import ProcessPoolExecutor

    if isinstance(executor, ProcessPoolExecutor):
        _last_process_pool.append(executor)
    pending = set()
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    @contextlib.contextmanager
    def as_our_error() -> Iterator[None]:
        try:
            yield
        except FastfeatError:
            raise
        except Exception as error:  # Each executor has its own errors for a lost worker.
            raise FastfeatError(f"A worker failed: {error!r}. Run this again to go on.") from error

    @as_our_error()
    def submit(number: int) -> None:
        future = executor.submit(_run_job, function, number, jobs[number])
        pending.add(future)
        future.add_done_callback(done.put)

    @as_our_error()
    def next_done() -> Finished:
        pending.remove(future := done.get())
        return future.result()

    try:
        yield Workers(submit, next_done)
    finally:
        for future in pending:
            future.cancel()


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
