"""What the commands that work through a corpus share: where they run, and the progress bar."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from fastfeat._base.declared import Option
from fastfeat.cli.console import Console
from fastfeat.corpus.runner import Progress
from fastfeat.corpus.workers import dask_executor

RUN_OPTIONS = {
    each.name: each
    for each in (
        Option("nj", int, None, "Number of jobs. Default: the usable cores."),
        Option("scheduler", str, "", "Address of a Dask scheduler to run on."),
        Option("cmd", str, "run.pl", "For Kaldi's recipes. Jobs never go through it."),
    )
}


def describe_audio(seconds: float) -> str:
    return f"{seconds / 3600:.2f} h of audio" if seconds >= 360 else f"{seconds:.1f} s of audio"


@contextlib.contextmanager
def _progress_bar(console: Console) -> Iterator[Callable[[Progress], None]]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # Its thread would keep the workers from being forked.
    layout = "{percentage:3.0f}%|{bar}| {desc}, {remaining} left"
    began, write = time.monotonic(), console.say
    with tqdm(bar_format=layout, desc="starting", leave=False) as bar:

        def show(progress: Progress) -> None:
            speed = progress.seconds / max(time.monotonic() - began, 1e-3)
            bar.total = progress.total
            text = f"{progress.seconds / 3600:.2f} h of audio, {speed:,.0f}x real time"
            bar.set_description_str(text, refresh=False)
            bar.update(progress.done - bar.n)

        console.say = lambda line: tqdm.write(line, file=sys.stderr)
        try:
            yield show
        finally:
            console.say = write


@contextlib.contextmanager
def running(console: Console, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield `options` with the flags in RUN_OPTIONS replaced by the library's keywords."""
    # pyarrow's allocator would start a thread, which keeps the workers from being forked.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    options = dict(options)
    address, cmd = options.pop("scheduler", ""), options.pop("cmd", "run.pl")
    if "run.pl" not in cmd and not address:
        console.warn(f"--cmd {cmd} is not used; the jobs run here. For a cluster, see `scheduler`.")
    with contextlib.ExitStack() as stack:
        if address:
            options["executor"] = stack.enter_context(dask_executor(address))
        if sys.stderr.isatty():
            options["progress"] = stack.enter_context(_progress_bar(console))
        yield options
