import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastfeat
from fastfeat._base.errors import warn
from fastfeat.corpus import workers
from fastfeat.corpus.runner import Runner

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only there")
# Some tests force a fork, which newer Pythons warn of if an earlier test has left a thread.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def early_ones_last(number):
    time.sleep(0.02 * (number < 2))
    if number == 3:
        warn("three")
    return number


@pytest.mark.parametrize("where", ["here", "threads", "processes", "executor"])
def test_results_come_in_order_with_their_warnings(where, monkeypatch):
    monkeypatch.setattr(workers, "MOST_SUBMITTED", 8)
    monkeypatch.setattr(workers, "can_fork", lambda: where == "processes")
    with ThreadPoolExecutor(3) as pool:
        runner = Runner(1 if where == "here" else 3, pool if where == "executor" else None, None)
        with pytest.warns(fastfeat.FastfeatWarning, match="three"):
            assert runner.run(early_ones_last, range(30), lambda _: (1, 0), 30) == [*range(30)]
        with pytest.warns(fastfeat.FastfeatWarning, match="three"):
            assert list(runner.stream(early_ones_last, range(30))) == [*range(30)]


def test_a_stream_runs_only_a_little_ahead():
    started = []
    stream = Runner(2, None, None).stream(started.append, range(100), threads=True)
    next(stream)
    time.sleep(0.05)
    assert len(started) <= 9
    stream.close()


@on_linux
def test_a_script_without_a_main_guard_runs_once_and_on_processes(here):
    (here / "script.py").write_text(
        "import os\nfrom fastfeat.corpus.runner import Runner\nprint('ran')\n"
        "ids = Runner(2, None, None).stream(lambda _: os.getpid(), range(9))\n"
        "print(os.getpid() in ids)"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "ran\nFalse\n"


@on_linux
def test_a_worker_that_is_killed_is_an_error(monkeypatch):
    monkeypatch.setattr(workers, "can_fork", lambda: True)
    with pytest.raises(fastfeat.FastfeatError, match="worker process was killed"):
        list(Runner(2, None, None).stream(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1, 2]))


@on_linux
def test_threads_that_python_does_not_know_of_prevent_a_fork():
    script = """
import ctypes, numpy
from fastfeat.corpus.workers import can_fork
numpy.ones((300, 300)) @ numpy.ones((300, 300))
print(can_fork())
libc = ctypes.CDLL(None)
libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
print(can_fork())
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    said = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert said == "True\nFalse\n"


@on_linux
@pytest.mark.parametrize("nj", [1, 2])
def test_a_failed_command_is_noticed_though_sigchld_is_ignored(nj, monkeypatch):
    monkeypatch.setattr(workers, "can_fork", lambda: True)
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert list(Runner(nj, None, None).stream(subprocess.call, ["true", "false"])) == [0, 1]
        assert signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGCHLD, before)


@on_linux
def test_a_command_that_reads_the_terminal_fails_and_does_not_hang():
    script = """
import fcntl, os, pty, subprocess, termios
from fastfeat.corpus.runner import Runner
fcntl.ioctl(pty.openpty()[1], termios.TIOCSCTTY, 0)
print(*Runner(2, None, None).stream(subprocess.call, [["true"], ["cat", "/dev/tty"]]))
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, start_new_session=True, timeout=30) == b"0 1\n"


def test_only_the_last_process_pool_is_kept_for_the_exit_handler():
    script = """
import gc, weakref
from concurrent.futures import ProcessPoolExecutor
from fastfeat.corpus.runner import Runner

def use(pool):
    assert list(Runner(1, pool, None).stream(abs, [-1])) == [1]
    return weakref.ref(pool)

first, last = use(ProcessPoolExecutor(1)), use(ProcessPoolExecutor(1))
gc.collect()
print(first() is not None, last() is not None)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False True\n"


def test_that_pool_is_let_go_before_python_frees_its_modules():
    script = """
import atexit, weakref
atexit.register(lambda: print(pool() is None))
from concurrent.futures import ProcessPoolExecutor
from fastfeat.corpus.runner import Runner

runner = Runner(1, ProcessPoolExecutor(1), None)
assert list(runner.stream(abs, [-1])) == [1]
pool = weakref.ref(runner.executor)
del runner
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
