"""Clocks, and the rows of the table."""

import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import fastfeat

FASTFEAT = [sys.executable, "-m", "fastfeat"]

# A child's peak memory starts at its parent's, so the parent must be small.
_LAUNCHER = """
import json, os, sys, time
began = time.perf_counter()
_, status, use = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(json.dumps([use.ru_utime + use.ru_stime, time.perf_counter() - began, use.ru_maxrss / 1024]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Row(NamedTuple):
    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.theirs / self.ours if self.theirs else None

    def cells(self) -> list[str]:
        def show(value: float) -> str:
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

        compared = [show(self.theirs), f"{self.ratio:.2f}x"] if self.theirs else ["", ""]
        return [self.work, show(self.ours), self.peer, *compared, self.note]


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = dict(map(str.strip, line.split(":", 1)) for line in lines if ":" in line)
    cpu = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        cpu += f" (family {facts['cpu family']}, model {facts['model']})"
    return (
        f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, "
        f"fastfeat {fastfeat.__version__} on {fastfeat.isa()}"
    )


def wide_sets() -> list[str]:
    """This CPU's best instruction set, and AVX2 too where that is AVX-512."""
    return ["avx512", "avx2"] if fastfeat.isa() == "avx512" else [fastfeat.isa()]


def set_label(name: str) -> str:
    return "" if name == fastfeat.isa() else ", with AVX2 forced"


def race(
    calls: Mapping[str, Callable[[], object]],
    rounds: int = 15,
    pick: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Each call's median time in seconds, or with `pick=min` its best.

    They take turns, so that noise hits all alike. A turn repeats the call for about 20 ms.
    """
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            times: list[float] = []
            while sum(times) < 0.02:
                began = time.perf_counter()
                call()
                times.append(time.perf_counter() - began)
            turns[name].append(pick(times))
    return {name: pick(times) for name, times in turns.items()}


def run(command: list[str | Path] | str, cwd: Path | None = None) -> Usage:
    """The whole process's use, its children's included. Text is run by bash."""
    words = ["bash", "-o", "pipefail", "-c", command] if isinstance(command, str) else command
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, words)]
    done = subprocess.run(launch, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    return Usage(*json.loads(done.stdout.splitlines()[-1]))


def race_processes(runs: Mapping[str, Callable[[], Usage]], rounds: int = 5) -> dict[str, Usage]:
    """The medians of runs that take turns."""
    turns = [{name: call() for name, call in runs.items()} for _ in range(rounds)]
    return {
        name: Usage(*map(statistics.median, zip(*(turn[name] for turn in turns), strict=True)))
        for name in runs
    }
