"""train-aligner."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from fastfeat._base.errors import OptionError
from fastfeat.align.outputs.reports import SUMMARY
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, describe_audio
from fastfeat.corpus.sources.settings import SOURCE_FLAGS
from fastfeat.corpus.workers import dask_executor
from fastfeat.training.features import FEATURES
from fastfeat.training.schedule import STAGE_NAMES, TrainingProgress
from fastfeat.training.train import TrainingReport
from fastfeat.training.train import train_aligner as train

_SECONDS_BETWEEN_LINES = 10.0


def _describe(progress: TrainingProgress) -> str:
    left = datetime.timedelta(seconds=round(progress.seconds_left))
    if progress.stage == FEATURES:
        return f"{FEATURES}: utterance {progress.iteration} of {progress.iterations}, {left} left"
    return (
        f"{progress.stage}: iteration {progress.iteration} of {progress.iterations}, "
        f"log-likelihood {progress.log_likelihood:.2f} a frame, {left} left"
    )


@contextlib.contextmanager
def _showing_progress(console: Console) -> Iterator[Callable[[TrainingProgress], None]]:
    """A line for each stage. In between, a terminal sees every iteration, and a log a few."""
    is_terminal, last_line = sys.stderr.isatty(), time.monotonic()
    say = console.say

    def replace_line(text: str) -> None:
        if is_terminal:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    def keep_line(line: str) -> None:
        replace_line("")
        say(line)

    def show(progress: TrainingProgress) -> None:
        nonlocal last_line
        is_due = not is_terminal and time.monotonic() > last_line + _SECONDS_BETWEEN_LINES
        if is_due or progress.iteration == progress.iterations:
            keep_line(_describe(progress))
            last_line = time.monotonic()
        else:
            replace_line(_describe(progress))

    console.say = keep_line
    try:
        yield show
    finally:
        replace_line("")
        console.say = say


def _sum_up(console: Console, report: TrainingReport, seconds: float) -> None:
    if report.resumed_after:
        console.say(f"Went on from an earlier run, after the stage {report.resumed_after}.")
    if listing := report.unknown_words_file:
        console.say(f"{len(report.unknown_words)} unknown words are listed in {listing}.")
    if guesses := report.guessed_dictionary:
        console.say(f"Their guessed pronunciations are in {guesses}, for you to correct.")
    if listing := report.left_out_file:
        console.say(f"{len(report.left_out)} left out are listed in {listing}, with the causes.")
    console.say(
        f"{report.model}: learned from {report.utterances} utterances, "
        f"{describe_audio(report.seconds)}, in {seconds:.1f} s. "
        f"Its dictionary is {report.dictionary}."
    )


@script(
    {**SOURCE_FLAGS, **{name: RUN_OPTIONS[name] for name in ("nj", "scheduler")}},
    usage="CORPUS [DICTIONARY] MODEL",
)
def train_aligner(
    console: Console,
    corpus: str,
    dictionary: str,
    model: str = "",
    *,
    graphemes: Annotated[bool, "Use a word's letters as its phones. DICTIONARY may go."] = False,
    adapt: Annotated[str, "An MFA model whose means are adapted to the corpus."] = "",
    stop_after: Annotated[str, f"The last stage: {', '.join(STAGE_NAMES)}."] = "",
    textgrids: Annotated[str, "A folder for the corpus's TextGrids."] = "",
    extra_dictionary: Annotated[tuple[str, ...], "More pronunciations. May be repeated."] = (),
    language: Annotated[str, "That in which numbers are read, such as en."] = "",
    **options: Any,
) -> None:
    """Train a model for align and MFA, from recordings, their transcripts and a dictionary.

    CORPUS is anything that align takes. MODEL is the zip to write. It holds the dictionary, a copy
    of which is written beside it. A run that was killed goes on when it is repeated.
    """
    began = time.monotonic()
    if not (model or graphemes or adapt):
        raise OptionError("Pass CORPUS DICTIONARY MODEL.zip, or `graphemes` and CORPUS MODEL.zip.")
    with contextlib.ExitStack() as stack:
        if address := options.pop("scheduler", ""):
            options["executor"] = stack.enter_context(dask_executor(address))
        report = train(
            corpus,
            dictionary if model else None,
            model or dictionary,
            graphemes=graphemes,
            adapt=adapt or None,
            stop_after=stop_after or None,
            textgrids=textgrids or None,
            extra_dictionaries=extra_dictionary,
            language=language or None,
            progress=stack.enter_context(_showing_progress(console)),
            **options,
        )
    _sum_up(console, report, time.monotonic() - began)
    if summary := report.alignment:
        console.say(
            f"{textgrids}: {len(summary.aligned)} files aligned, {len(summary.failed)} failed, "
            f"{len(summary.without_transcript)} without a transcript. {SUMMARY} there names each."
        )
