"""align."""

import os
import time
from typing import Annotated, Any

import fastfeat
from fastfeat._base.config import parse_flag
from fastfeat._base.declared import options_of
from fastfeat._base.errors import examples
from fastfeat.align.feature_step import USUAL_MFCC_CONFIG
from fastfeat.align.search import SearchOptions
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, describe_audio, running
from fastfeat.corpus.sources.settings import SourceOptions

_SEARCH_OPTIONS = options_of(SearchOptions)


@script({**_SEARCH_OPTIONS, **options_of(SourceOptions), **RUN_OPTIONS})
def align(
    console: Console,
    data: str,
    lang: str,
    model: str,
    out: str,
    *,
    fmllr: Annotated[bool, "Adapt to each speaker in two passes, as align_fmllr.sh does."] = False,
    fmllr_update_type: Annotated[str, "The transform: full, diag, offset or none."] = "full",
    stage: Annotated[int, "With 3, use the fMLLR transforms that OUT holds."] = 0,
    textgrid: Annotated[bool, "Write a Praat TextGrid for each recording."] = False,
    mfcc_config: Annotated[
        str, "The model's MFCC options. If given, features are made even if DATA has some."
    ] = USUAL_MFCC_CONFIG,
    scale_opts: Annotated[
        str, "The three scales as one string of flags, as Kaldi takes them."
    ] = "",
    use_graphs: Annotated[bool, "For Kaldi's recipes. Graphs are always made afresh."] = False,
    **options: Any,
) -> None:
    """Find the time of every word and phone with a Kaldi GMM-HMM model, as steps/align_si.sh does.

    DATA is a data directory, or anything else that extract takes, if it has transcripts.
    """
    began = time.monotonic()
    if use_graphs:
        console.warn(f"The graphs in {model} are not read; they are made from {data} and {lang}.")
    scales = dict(parse_flag(flag, _SEARCH_OPTIONS) for flag in scale_opts.split())
    with running(console, scales | options) as keywords:
        report = fastfeat.align_data_dir(
            data,
            lang,
            model,
            out,
            fmllr=fmllr,
            fmllr_update_type=fmllr_update_type,
            stage=stage,
            textgrid=textgrid,
            mfcc_config=mfcc_config,
            **keywords,
        )
    if unknown := report.unknown_words:
        console.warn(
            f"{len(unknown)} unknown words, listed in {os.path.join(out, 'unknown_words.txt')}: "
            f"{examples(f'{word} ({count})' for word, count in unknown.items())}."
        )
    if report.failed:
        where = os.path.join(out, "failed.txt")
        console.warn(f"{len(report.failed)} failed, listed in {where}: {examples(report.failed)}.")
    console.say(
        f"{out}: aligned {len(report.scores)} of {len(report.scores) + len(report.failed)} "
        f"utterances ({len(report.retried)} on a retry), {describe_audio(report.seconds)}, "
        f"mean score {sum(report.scores.values()) / report.seconds:.1f} a second, "
        f"in {time.monotonic() - began:.2f} s."
    )
