"""The `align` command, which takes either a dictionary or a lang directory."""

import os
import time
from collections.abc import Mapping
from typing import Annotated, Any

import fastfeat
from fastfeat._base.config import parse_flag
from fastfeat._base.declared import Option, options_of
from fastfeat._base.errors import OptionError, examples
from fastfeat.align.dictionary_setup import ModelOptions
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.outputs.kaldi import FAILED
from fastfeat.align.outputs.reports import DOUBTS, SUMMARY, UNKNOWN_WORDS
from fastfeat.align.results import AlignmentSummary
from fastfeat.align.with_lang import is_lang_dir
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, describe_audio, running
from fastfeat.corpus.sources.settings import SOURCE_FLAGS

_SEARCH_FLAGS = options_of(SearchOptions)
_MOST_NAMED = 20


def _by_name(*options: Option) -> dict[str, Option]:
    return {each.name: each for each in options}


# A flag reaches the command only if it is given, so the library keeps its own defaults.
ALIGN_FLAGS = {**options_of(ModelOptions), **_SEARCH_FLAGS, **SOURCE_FLAGS, **RUN_OPTIONS}
_OUTPUT_FLAGS = _by_name(
    Option(
        "output_format",
        str,
        "",
        "textgrid, short_textgrid, csv, json, ctm, srt or vtt, if OUT's suffix does not say.",
    ),
    Option("extra_tiers", str, "", "Tiers beside the words and phones: utterances,confidence."),
)
_LANG_FLAGS = _by_name(
    Option("fmllr_update_type", str, "full", "With LANG, the transform: full, diag, offset, none."),
    Option("stage", int, 0, "With LANG and 3, use the fMLLR transforms that OUT holds."),
    Option("textgrid", bool, False, "With LANG, write a Praat TextGrid for each recording."),
    Option("confidence", bool, False, "With LANG, give each word a confidence; write words.tsv."),
    Option("overwrite", bool, False, "With LANG, replace another corpus's alignments in OUT."),
    Option("use_graphs", bool, False, "For Kaldi's recipes. Graphs are always made afresh."),
)
_ALWAYS_ON = {"textgrid", "confidence"}  # A dictionary needs no flag for these.
_NEEDING_A_DICTIONARY = {*_OUTPUT_FLAGS, "dialect", "language"}


def _warn_of_unknown_words(console: Console, unknown: Mapping[str, int], out: str) -> None:
    if unknown:
        listing = f", listed in {os.path.join(out, UNKNOWN_WORDS)}" if os.path.isdir(out) else ""
        counts = examples((f"{word} ({count})" for word, count in unknown.items()), 10)
        console.warn(f"{len(unknown)} words are not in the lexicon{listing}: {counts}.")


def _align_with_lang(console: Console, paths: tuple[str, ...], options: dict[str, Any]) -> None:
    began, (data, lang, model, out) = time.monotonic(), paths
    if options.pop("use_graphs", False):
        console.warn(f"The graphs in {model} are not read; they are made from {data} and {lang}.")
    with running(console, options) as keywords:
        report = fastfeat.align_data_dir(data, lang, model, out, **keywords)
    _warn_of_unknown_words(console, report.unknown_words, out)
    if report.failed:
        where = os.path.join(out, FAILED)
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


def _align_with_dictionary(
    console: Console, paths: tuple[str, ...], options: dict[str, Any]
) -> None:
    began, (corpus, dictionary, model, out) = time.monotonic(), paths
    options = {name: value for name, value in options.items() if name not in _ALWAYS_ON}
    with running(console, options) as keywords:
        summary = fastfeat.align_corpus(corpus, dictionary or None, model, out, **keywords)
    _warn_of_unknown_words(console, summary.unknown_words, out)
    if summary.guessed_dictionary:
        console.say(
            f"The guesses at them are in {summary.guessed_dictionary}. To correct them, edit "
            "that and pass it as --extra-dictionary."
        )
    _warn_of_losses(console, summary)
    console.say(
        f"{out}: {len(summary.aligned)} files aligned, {len(summary.failed)} failed, "
        f"{len(summary.without_transcript)} without a transcript; "
        f"{describe_audio(summary.seconds)} in {time.monotonic() - began:.2f} s."
    )
    if os.path.isdir(out) and summary.stretches:
        console.say(
            f"{os.path.join(out, SUMMARY)} names each file. "
            f"Check first the stretches at the top of {os.path.join(out, DOUBTS)}."
        )


@script({**_OUTPUT_FLAGS, **ALIGN_FLAGS, **_LANG_FLAGS}, usage="CORPUS [DICTIONARY|LANG] MODEL OUT")
def align(
    console: Console,
    corpus: str,
    lexicon: str,
    model: str,
    out: str = "",
    *,
    extra_dictionary: Annotated[tuple[str, ...], "More words. May be given several times."] = (),
    scale_opts: Annotated[
        str, "The three scales as one string of flags, as Kaldi takes them."
    ] = "",
    **options: Any,
) -> None:
    """Find the time of every word and phone, and write TextGrids, subtitles or tables.

    CORPUS is a folder of audio with .lab, .txt, .TextGrid, .eaf, .srt or .vtt transcripts, one such
    audio file, or anything else that extract takes. MODEL is a zip or folder of the Montreal Forced
    Aligner's, its name on Hugging Face, or a Kaldi model directory. DICTIONARY may be left out if
    the model holds one. OUT is a folder or, for one recording, a file such as talk.srt.

    With LANG, Kaldi's lang directory, it does as steps/align_si.sh and align_fmllr.sh do.
    """
    if not out:
        lexicon, model, out = "", lexicon, model
    paths = corpus, lexicon, model, out
    options = dict(parse_flag(flag, _SEARCH_FLAGS) for flag in scale_opts.split()) | options
    if not (lexicon and is_lang_dir(lexicon, model)):
        if strays := options.keys() & _LANG_FLAGS.keys() - _ALWAYS_ON:
            raise OptionError(f"`{min(strays)}` is for a lang directory, and none is given.")
        _align_with_dictionary(console, paths, {"extra_dictionaries": extra_dictionary, **options})
    elif extra_dictionary or options.keys() & _NEEDING_A_DICTIONARY:
        stray = min(options.keys() & _NEEDING_A_DICTIONARY, default="extra_dictionary")
        raise OptionError(f"`{stray}` needs a dictionary, but {lexicon} is a lang directory.")
    else:
        _align_with_lang(console, paths, options)
