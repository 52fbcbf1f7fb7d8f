"""segment."""

import os
from typing import Annotated, Any

import fastfeat
from fastfeat._base.declared import options_of
from fastfeat._base.errors import examples
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import describe_audio, running
from fastfeat.cli.steps.align import ALIGN_FLAGS
from fastfeat.segmentation.segment import DROPPED, SegmentOptions


@script({**options_of(SegmentOptions), **ALIGN_FLAGS}, usage="CORPUS [DICTIONARY] MODEL OUT")
def segment(
    console: Console,
    corpus: str,
    dictionary: str,
    model: str,
    out: str = "",
    *,
    extra_dictionary: Annotated[tuple[str, ...], "More words. May be given several times."] = (),
    **options: Any,
) -> None:
    """Cut long recordings into sentences for ASR or TTS, and drop what does not match its text.

    The arguments are align's. OUT/segments.jsonl lists the sentences, for extract, train-aligner
    and other programs, and OUT/dropped.tsv what was left out and why.
    """
    if not out:
        dictionary, model, out = "", dictionary, model
    with running(console, options) as keywords:
        keywords["extra_dictionaries"] = extra_dictionary
        report = fastfeat.segment(corpus, dictionary or None, model, out, **keywords)
    if report.failed:
        name, cause = next(iter(report.failed.items()))
        console.warn(f"{len(report.failed)} failed: {examples(report.failed)}. {name}: {cause}")
    total = report.words + sum(report.dropped_words.values())
    console.say(
        f"{report.manifest}: {report.segments} segments, {describe_audio(report.seconds)}, "
        f"with {report.words} of {total} words ({report.words / total:.0%})."
    )
    for reason, words in report.dropped_words.items():
        seconds = report.dropped_seconds[reason]
        amounts = [f"{words} words"] * bool(words) + [describe_audio(seconds)] * bool(seconds)
        if amounts:
            console.say(f"Dropped as {reason}: {', '.join(amounts)}.")
    if report.dropped_words:
        console.say(f"{os.path.join(out, DROPPED)} has the time and the text of each.")
