"""make-plp, make-mfcc-pitch, make-fbank-pitch and make-vad."""

from typing import Annotated, Any

import fastfeat
from fastfeat._base.declared import Option, options_of
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, running
from fastfeat.cli.steps.extraction import run_and_sum_up, step_flags
from fastfeat.features.vad_tables import VadTableOptions

_PITCH_FLAGS = {
    each.name: each
    for each in (
        Option("pitch_config", str, "conf/pitch.conf", "Options of compute-kaldi-pitch-feats."),
        Option("pitch_postprocess_config", str, "", "Options of process-kaldi-pitch-feats."),
        Option("paste_length_tolerance", int, 2, "Frames by which the two parts may differ."),
    )
}


@script(step_flags("plp"))
def make_plp(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute PLP features, as steps/make_plp.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data.
    """
    run_and_sum_up(console, fastfeat.make_plp, (data, logdir, featdir), options, data)


@script(_PITCH_FLAGS | step_flags("mfcc"))
def make_mfcc_pitch(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute MFCCs and pitch, as steps/make_mfcc_pitch.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data. The flags of the sample rate and of a
    frame's length, shift and edges override both config files.
    """
    run_and_sum_up(console, fastfeat.make_mfcc_pitch, (data, logdir, featdir), options, data)


@script(_PITCH_FLAGS | step_flags("fbank"))
def make_fbank_pitch(
    console: Console, data: str, logdir: str = "", featdir: str = "", **options: Any
) -> None:
    """Compute fbank and pitch, as steps/make_fbank_pitch.sh does. Run it again to resume.

    LOGDIR defaults to DATA/log, and FEATDIR to DATA/data. The flags of the sample rate and of a
    frame's length, shift and edges override both config files.
    """
    run_and_sum_up(console, fastfeat.make_fbank_pitch, (data, logdir, featdir), options, data)


@script(RUN_OPTIONS | options_of(VadTableOptions))
def make_vad(
    console: Console,
    data: str,
    logdir: str = "",
    vaddir: str = "",
    *,
    vad_config: Annotated[str, "Options of compute-vad; the flags here win."] = "conf/vad.conf",
    **options: Any,
) -> None:
    """Write DATA/vad.scp from the features, as steps/compute_vad_decision.sh does.

    LOGDIR defaults to DATA/log, and VADDIR to DATA/data.
    """
    with running(console, options) as keywords:
        keywords.pop("progress", None)
        count = fastfeat.make_vad(data, logdir, vaddir, vad_config=vad_config, **keywords)
    console.say(f"{data}: voice activity for {count} utterance{'s' * (count != 1)}.")
