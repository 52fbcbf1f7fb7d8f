"""extract, make-mfcc, make-fbank and make-cmvn."""

import time
from collections.abc import Callable
from typing import Annotated, Any

import fastfeat
from fastfeat._base.declared import Option
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, describe_audio, running
from fastfeat.corpus.extraction import ExtractionReport
from fastfeat.corpus.recipe import TOOL_ONLY, recipe_options
from fastfeat.postprocess.cmvn import parse_dims


def _flags(own: list[Option], *feature_types: str) -> dict[str, Option]:
    features = {name: each for kind in feature_types for name, each in recipe_options(kind).items()}
    return {
        **{each.name: each for each in own},
        **RUN_OPTIONS,
        **{name: each for name, each in features.items() if name not in (*TOOL_ONLY, "threads")},
    }


def _make_flags(feature_type: str) -> dict[str, Option]:
    config = f"conf/{feature_type}.conf"
    own = [
        Option(f"{feature_type}_config", str, config, "Feature options; the flags below win."),
        Option("compress", bool, True, "Compress the features."),
        Option("write_utt2dur", bool, True, "Write DATA/utt2dur."),
        Option("write_utt2num_frames", bool, True, "Write DATA/utt2num_frames."),
    ]
    return _flags(own, feature_type)


def _extract_flags() -> dict[str, Option]:
    own = [
        Option("feature_type", str, "mfcc", "mfcc, fbank or spectrogram."),
        Option("config", str, "", "A Kaldi config file of feature options; the flags below win."),
        Option("deltas", bool, False, "Append first and second time derivatives."),
        Option("format", str, "ark", "ark, or npy for one file an utterance in OUT/npy."),
        Option("compress", bool, False, "Compress the archives, as Kaldi's scripts do."),
    ]
    flags = _flags(own, "spectrogram", "fbank", "mfcc")
    flags["sample_frequency"] = Option("sample_frequency", float, None, "Default: the audio's own.")
    flags["use_energy"] = Option("use_energy", bool, None, "Default: true for mfcc, else false.")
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
    count = f"{report.done} utterance{'s' * (report.done != 1)}"
    summary = (
        f"{where}: {count}, {describe_audio(report.seconds)}, in {time.monotonic() - began:.2f} s"
    )
    console.say("; ".join([summary, *notes]) + ".")


@script(_extract_flags())
def extract(console: Console, input: str, out: str, **options: Any) -> None:
    """Make OUT a data directory with features and CMVN statistics.

    INPUT is an audio file, a folder tree of audio, or a data directory. In a tree, a file's folder
    is its speaker, and a .txt or .lab file of the same name is its transcript.
    """
    _run(console, fastfeat.extract, (input, out), options, out)


@script(_make_flags("mfcc"))
def make_mfcc(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute a data directory's MFCCs, as steps/make_mfcc.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    _run(console, fastfeat.make_mfcc, (data, logdir, featdir), options, data)


@script(_make_flags("fbank"))
def make_fbank(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute filterbank features, as steps/make_fbank.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    _run(console, fastfeat.make_fbank, (data, logdir, featdir), options, data)


@script()
def make_cmvn(
    console: Console,
    data: str,
    logdir: str = "",
    cmvndir: str = "",
    *,
    fake: Annotated[bool, "Write statistics that change nothing."] = False,
    fake_dims: Annotated[str, "Do so for some dimensions, such as 13:14:15."] = "",
    two_channel: Annotated[bool, "For whole telephone calls: count the louder side."] = False,
) -> None:
    """Compute each speaker's CMVN statistics, as steps/compute_cmvn_stats.sh does."""
    count = fastfeat.make_cmvn(
        data, logdir, cmvndir, fake=fake, fake_dims=parse_dims(fake_dims), two_channel=two_channel
    )
    console.say(f"{data}: CMVN statistics for {count} speaker{'s' * (count != 1)}.")
