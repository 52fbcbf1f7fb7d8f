"""align."""

import os
import time
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import fastfeat
from fastfeat._base.config import parse_flag
from fastfeat._base.declared import Option, options_of
from fastfeat._base.errors import OptionError, examples
from fastfeat.align.aligner import takes_dictionary
from fastfeat.align.dictionary_form.summary import DOUBTS, SUMMARY, UNKNOWN_WORDS, AlignmentSummary
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.lang_form.feature_step import USUAL_MFCC_CONFIG
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, describe_audio, running
from fastfeat.corpus.sources.settings import SourceOptions

_SEARCH_OPTIONS = options_of(SearchOptions)
_MOST_NAMED = 20


def _by_name(*options: Option) -> dict[str, Option]:
    return {each.name: each for each in options}


# These reach the command only if they are given, so each form of it keeps its own defaults.
_MODEL_OPTIONS = _by_name(
    Option("fmllr", bool, False, "Adapt to each speaker. With a dictionary, true for a SAT model."),
    Option(
        "mfcc_config",
        str,
        USUAL_MFCC_CONFIG,
        "A Kaldi model's MFCC options. If given, features are made even if DATA has some.",
    ),
)
_DICTIONARY_OPTIONS = _by_name(
    Option("output_format", str, "textgrid", "Or short_textgrid, csv, json or ctm."),
    Option("speaker_characters", int, 0, "If not 0, a file name's first so many are its speaker."),
    Option("transcript", str, "", "The transcript of a single audio file, if not beside it."),
)
_LANG_OPTIONS = _by_name(
    Option("fmllr_update_type", str, "full", "With LANG, the transform: full, diag, offset, none."),
    Option("stage", int, 0, "With LANG and 3, use the fMLLR transforms that OUT holds."),
    Option("textgrid", bool, False, "With LANG, write a Praat TextGrid for each recording."),
    Option("use_graphs", bool, False, "For Kaldi's recipes. Graphs are always made afresh."),
)


class _Paths(NamedTuple):
    corpus: str
    lexicon: str
    model: str
    out: str


def _warn_of_unknown_words(console: Console, unknown: Mapping[str, int], listing: str) -> None:
    if unknown:
        counts = examples((f"{word} ({count})" for word, count in unknown.items()), 10)
        console.warn(f"{len(unknown)} unknown words{listing}: {counts}.")


def _align_with_lang(console: Console, paths: _Paths, options: dict[str, Any]) -> None:
    began, out = time.monotonic(), paths.out
    if options.pop("use_graphs", False):
        console.warn(
            f"The graphs in {paths.model} are not read; they are made from {paths.corpus} and "
            f"{paths.lexicon}."
        )
    with running(console, options) as keywords:
        report = fastfeat.align_data_dir(*paths, **keywords)
    listing = f", listed in {os.path.join(out, UNKNOWN_WORDS)}"
    _warn_of_unknown_words(console, report.unknown_words, listing)
    if report.failed:
        where = os.path.join(out, "failed.txt")
        console.warn(f"{len(report.failed)} failed, listed in {where}: {examples(report.failed)}.")
    console.say(
        f"{out}: aligned {len(report.scores)} of {len(report.scores) + len(report.failed)} "
        f"utterances ({len(report.retried)} on a retry), {describe_audio(report.seconds)}, "
        f"mean score {sum(report.scores.values()) / report.seconds:.1f} a second, "
        f"in {time.monotonic() - began:.2f} s."
    )


def _warn_of_losses(console: Console, summary: AlignmentSummary) -> None:
    for name, cause in list(summary.failed.items())[:_MOST_NAMED]:
        console.warn(f"Failed: {name}: {cause}")
    if len(summary.failed) > _MOST_NAMED:
        console.warn(f"{len(summary.failed) - _MOST_NAMED} more files failed.")
    if summary.without_transcript:
        console.warn(f"No transcript: {examples(summary.without_transcript, _MOST_NAMED)}.")


def _align_with_dictionary(console: Console, paths: _Paths, options: dict[str, Any]) -> None:
    began, out = time.monotonic(), paths.out
    options.pop("textgrid", None)  # They are this form's default.
    with running(console, options) as keywords:
        summary = fastfeat.align_corpus(*paths, **keywords)
    has_reports = os.path.isdir(out)
    listing = f", listed in {os.path.join(out, UNKNOWN_WORDS)}" if has_reports else ""
    _warn_of_unknown_words(console, summary.unknown_words, listing)
    _warn_of_losses(console, summary)
    console.say(
        f"{out}: {len(summary.aligned)} files aligned, {len(summary.failed)} failed, "
        f"{len(summary.without_transcript)} without a transcript; "
        f"{describe_audio(summary.seconds)} in {time.monotonic() - began:.2f} s."
    )
    if has_reports and len(summary.doubts) > 1:
        console.say(
            f"{os.path.join(out, SUMMARY)} names each file. "
            f"Check first those at the top of {os.path.join(out, DOUBTS)}."
        )


@script(
    {
        **_DICTIONARY_OPTIONS,
        **_MODEL_OPTIONS,
        **_SEARCH_OPTIONS,
        **_LANG_OPTIONS,
        **options_of(SourceOptions),
        **RUN_OPTIONS,
    }
)
def align(
    console: Console,
    data: str,
    lang: str,
    model: str,
    out: str,
    *,
    extra_dictionary: Annotated[tuple[str, ...], "More words. May be given several times."] = (),
    scale_opts: Annotated[
        str, "The three scales as one string of flags, as Kaldi takes them."
    ] = "",
    **options: Any,
) -> None:
    """Find the time of every word and phone. What the second argument is decides the form.

    CORPUS DICTIONARY MODEL OUT writes TextGrids, as mfa align does. CORPUS is a folder of audio
    with .lab, .txt or .TextGrid transcripts, or one such file. MODEL is a zip or folder of the
    Montreal Forced Aligner's, or a Kaldi model directory.

    DATA LANG MODEL OUT, with Kaldi's lang and model directories, does as steps/align_si.sh does.

    In both, the first argument may be a data directory or anything else that extract takes.
    """
    paths = _Paths(data, lang, model, out)
    options = dict(parse_flag(flag, _SEARCH_OPTIONS) for flag in scale_opts.split()) | options
    if extra_dictionary:
        options["extra_dictionaries"] = extra_dictionary
    if takes_dictionary(lang, model):
        if strays := options.keys() & _LANG_OPTIONS.keys() - {"textgrid"}:
            raise OptionError(f"`{min(strays)}` is for a lang directory, but {lang} is a file.")
        _align_with_dictionary(console, paths, options)
    elif extra_dictionary or options.keys() & _DICTIONARY_OPTIONS:
        stray = min(options.keys() & _DICTIONARY_OPTIONS, default="extra_dictionary")
        raise OptionError(f"`{stray}` needs a dictionary, but {lang} is not a file.")
    else:
        _align_with_lang(console, paths, options)
