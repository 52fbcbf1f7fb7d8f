"""Counts where calls went, in every process of a program, and reports it at exit.

Workers often end without running their exit handlers, so each keeps its file up to date.
"""

import atexit
import contextlib
import os
import sys
import threading
from collections import Counter, defaultdict

RAN = "ran on fastfeat"
_MOST_OUTCOMES = 8  # For one function. A reason can quote a size, and so be new at every call.


class _Tally:
    """One process's counts."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._path = os.path.join(folder, os.urandom(8).hex())
        self._lock = threading.Lock()

    def add(self, label: str, outcome: str) -> None:
        import json

        with self._lock:
            outcomes = self._counts[label]
            if outcome != RAN and outcome not in outcomes and len(outcomes) >= _MOST_OUTCOMES:
                outcome = "declined for other reasons"
            outcomes[outcome] += 1
            # The text only grows, so it is written over the old. A worker may outlive the folder.
            with contextlib.suppress(OSError):
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
                with open(descriptor, "wb", buffering=0) as file:
                    file.write(json.dumps(self._counts).encode())


_tally: _Tally | None = None


def folder() -> str | None:
    """Where the counts are kept, or None if no report is wanted."""
    return _tally.folder if _tally else None


def count(label: str, outcome: str) -> None:
    if _tally:
        _tally.add(label, outcome)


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

    if os.getpid() != owner:
        return
    totals = _totals(shared)
    shutil.rmtree(shared, ignore_errors=True)
    lines = ["fastfeat.compat report"]
    for label, outcomes in sorted(totals.items()):
        lines += [f"  {label}", *(f"{n:10} {outcome}" for outcome, n in outcomes.most_common())]
    if not totals:
        lines.append("  The program called no function that fastfeat covers.")
    if sys.stderr:
        print("\n".join(lines), file=sys.stderr)


def _totals(shared: str) -> dict[str, Counter[str]]:
    import json
    from pathlib import Path

    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for path in Path(shared).glob("*"):
        try:
            counts = json.loads(path.read_bytes())
        except ValueError:
            counts = {"workers": {"stopped while writing, so their calls are not counted": 1}}
        for label, outcomes in counts.items():
            totals[label].update(outcomes)
    return totals


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: join(folder()))
