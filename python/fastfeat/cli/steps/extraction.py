"""The `extract` command, and Kaldi's steps that compute features."""

import time
from collections.abc import Callable
from typing import Any

import fastfeat
from fastfeat._base.declared import Option, options_of
from fastfeat.cli.command import script
from fastfeat.cli.console import Console, counted
from fastfeat.cli.running import RUN_OPTIONS, describe_audio, running
from fastfeat.corpus.job import ExtractionReport
from fastfeat.corpus.recipe import TOOL_ONLY, recipe_options
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.features.extractors import EXTRACTORS

_EXTRACT_OPTIONS = [
    Option("feature_type", str, None, f"{', '.join(EXTRACTORS)}. Default: the preset's, or mfcc."),
    Option("config", str, "", "A Kaldi config file of feature options; the flags below win."),
    Option("deltas", bool, False, "Append first and second time derivatives."),
    Option("format", str, "ark", "ark; npy for a file an utterance; lhotse for cuts.jsonl.gz."),
    Option("compress", bool, False, "Compress the archives, as Kaldi's scripts do."),
    Option("sample_rate", int, None, "Resample all audio to this rate, in Hz."),
    Option("mix_down", bool, None, "Mix the channels. Default: true, unless --channel is given."),
    Option("speed", str, None, "Make a copy at each of these speeds, such as 0.9,1.0,1.1."),
    Option("volume", str, None, "Draw each recording's gain from this range, such as 0.125,2."),
    Option("add_pitch", bool, False, "Append Kaldi's three pitch features."),
    Option("stack_count", int, 1, "Join this many frames into one, as FunASR's lfr_m."),
    Option("stack_step", int, 1, "Do so at every this many frames, as FunASR's lfr_n."),
    Option("global_cmvn", bool, False, "Write the whole corpus's statistics to OUT/global.cmvn."),
    Option("kaldi_wav_scp", bool, False, "In wav.scp, name commands for what Kaldi cannot open."),
    Option("overwrite", bool, False, "Replace features of other options or audio, or that fail."),
]
_PITCH_FLAGS = {
    each.name: each
    for each in (
        Option("pitch_config", str, "conf/pitch.conf", "Options of compute-kaldi-pitch-feats."),
        Option("pitch_postprocess_config", str, "", "Options of process-kaldi-pitch-feats."),
        Option("paste_length_tolerance", int, 2, "Frames by which the two parts may differ."),
    )
}


def _flags(own: list[Option], *feature_types: str) -> dict[str, Option]:
    """Where feature types share an option, the first one's help and default are shown."""
    flags = {each.name: each for each in own} | RUN_OPTIONS
    for feature_type in feature_types:
        for name, each in recipe_options(feature_type).items():
            if name not in TOOL_ONLY:
                flags.setdefault(name, each)
    return flags


def _step_flags(feature_type: str) -> dict[str, Option]:
    config = f"conf/{feature_type}.conf"
    own = [
        Option(f"{feature_type}_config", str, config, "Feature options; the flags below win."),
        Option("compress", bool, True, "Compress the features."),
        Option("write_utt2dur", bool, True, "Write DATA/utt2dur."),
        Option("write_utt2num_frames", bool, True, "Write DATA/utt2num_frames."),
    ]
    return _flags(own, feature_type)


def _extract_flags() -> dict[str, Option]:
    own = [*_EXTRACT_OPTIONS, *options_of(SourceOptions).values()]
    flags = _flags(own, "mfcc", *EXTRACTORS)
    flags["sample_frequency"] = Option("sample_frequency", float, None, "Default: the audio's own.")
    flags["use_energy"] = Option("use_energy", bool, None, "Default: false for fbank, else true.")
    return flags


def _run(
    console: Console,
    function: Callable[..., ExtractionReport],
    paths: tuple[str, ...],
    options: dict[str, Any],
    where: str,
) -> None:
    began = time.monotonic()
    with running(console, options) as keywords:
        report = function(*paths, **keywords)
    notes = [f"{report.reused} were up to date"] if report.reused else []
    if report.failed:
        notes.append(f"{len(report.failed)} failed, listed in {report.failure_file}")
    if report.dropped:
        notes.append(f"{report.dropped} of the last run's are gone")
    if report.warnings:
        notes.append(counted(len(report.warnings), "warning"))
    count = counted(report.done, "utterance")
    kind = f"{report.sample_rate:g} Hz, {report.feature_type} of dimension {report.dim}"
    took = f"{time.monotonic() - began:.2f} s"
    summary = f"{where}: {count}, {describe_audio(report.seconds)}, {kind}, in {took}"
    console.say("; ".join([summary, *notes]) + ".")


@script(_extract_flags())
def extract(console: Console, input: str, out: str, **options: Any) -> None:
    """Make OUT a data directory with features and CMVN statistics.

    INPUT is an audio file, a tree of them, a data directory, a wav.scp or list of paths, a TSV,
    CSV or JSON Lines manifest, or tar or parquet shards. In a plain tree, a file's folder is its
    speaker, and a .txt or .lab file of the same name is its transcript.
    """
    _run(console, fastfeat.extract, (input, out), options, out)


@script(_step_flags("mfcc"))
def make_mfcc(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute a data directory's MFCCs, as steps/make_mfcc.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    _run(console, fastfeat.make_mfcc, (data, logdir, featdir), options, data)


@script(_step_flags("fbank"))
def make_fbank(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute filterbank features, as steps/make_fbank.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    _run(console, fastfeat.make_fbank, (data, logdir, featdir), options, data)


@script(_step_flags("plp"))
def make_plp(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute PLP features, as steps/make_plp.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    _run(console, fastfeat.make_plp, (data, logdir, featdir), options, data)


@script(_PITCH_FLAGS | _step_flags("mfcc"))
def make_mfcc_pitch(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute MFCCs and pitch, as steps/make_mfcc_pitch.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data. The flags of the sample rate and of a
    frame's length, shift and edges override both config files.
    """
    _run(console, fastfeat.make_mfcc_pitch, (data, logdir, featdir), options, data)


@script(_PITCH_FLAGS | _step_flags("fbank"))
def make_fbank_pitch(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute fbank and pitch, as steps/make_fbank_pitch.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data. The flags of the sample rate and of a
    frame's length, shift and edges override both config files.
    """
    _run(console, fastfeat.make_fbank_pitch, (data, logdir, featdir), options, data)
