"""Counts and times the calls of every process of a program, and reports them at exit.

Workers often end without running their exit handlers, so each keeps its file up to date.
"""

import atexit
import contextlib
import marshal
import os
import sys
import threading
from collections import Counter

RAN = "ran on fastfeat"
_MOST_OUTCOMES = 8  # For one function. A reason can quote a size, and so be new at every call.


class _Tally:
    """One process's calls and seconds, by function and outcome."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._functions: dict[str, dict[str, tuple[int, float]]] = {}
        self._path = os.path.join(folder, os.urandom(8).hex())
        self._lock = threading.Lock()

    def add(self, label: str, outcome: str, seconds: float) -> None:
        with self._lock:
            outcomes = self._functions.setdefault(label, {})
            if outcome != RAN and outcome not in outcomes and len(outcomes) >= _MOST_OUTCOMES:
                outcome = "declined for other reasons"
            calls, total = outcomes.get(outcome, (0, 0.0))
            outcomes[outcome] = calls + 1, total + seconds
            # Written over the old, since emptying a file is slow. A worker may outlive the folder.
            with contextlib.suppress(OSError):
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
                with open(descriptor, "wb", buffering=0) as file:
                    file.write(marshal.dumps(self._functions))


_tally: _Tally | None = None


def folder() -> str | None:
    """Where the counts are kept, or None if no report is wanted."""
    return _tally.folder if _tally else None


def count(label: str, outcome: str, seconds: float = 0.0) -> None:
    if _tally:
        _tally.add(label, outcome, seconds)


def join(shared: str | None) -> None:
    """Count from zero, towards the report that is gathered in the folder `shared`."""
    global _tally
    _tally = _Tally(shared) if shared else None


def report_at_exit() -> None:
    import tempfile

    if not _tally:
        shared = tempfile.mkdtemp(prefix="fastfeat-report-")
        join(shared)
        atexit.register(_report, shared, os.getpid())


def _report(shared: str, owner: int) -> None:
    import shutil
    from pathlib import Path

    if os.getpid() != owner:
        return
    calls: dict[str, Counter[str]] = {}
    seconds: Counter[tuple[str, str]] = Counter()
    for path in Path(shared).glob("*"):
        try:
            functions = marshal.loads(path.read_bytes())
        except (EOFError, ValueError):
            functions = {"workers": {"stopped while writing, so their calls are missing": (1, 0)}}
        for label, outcomes in functions.items():
            for outcome, (number, time) in outcomes.items():
                calls.setdefault(label, Counter())[outcome] += number
                seconds[label, outcome] += time
    shutil.rmtree(shared, ignore_errors=True)

    lines = ["fastfeat.compat report"]
    for label in sorted(calls):
        lines.append(f"  {label}")
        for outcome, number in calls[label].most_common():
            time = seconds[label, outcome]
            spent = f"{time:.2f} s" if time >= 1 else f"{1e3 * time:.2f} ms"
            lines.append(f"{number:10} {outcome}" + (f" ({spent})" if time else ""))
    if not calls:
        lines.append("  The program called no function that fastfeat covers.")
    if sys.stderr:
        print("\n".join(lines), file=sys.stderr)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: join(folder()))
