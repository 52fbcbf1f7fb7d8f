"""Kaldi's steps that derive CMVN statistics and voice activity from features."""

from typing import Annotated, Any

import fastfeat
from fastfeat._base.declared import options_of
from fastfeat.cli.command import script
from fastfeat.cli.console import Console, counted
from fastfeat.cli.running import RUN_OPTIONS, running
from fastfeat.features.vad_computer import VadTableOptions
from fastfeat.postprocess.cmvn import parse_dims


@script(RUN_OPTIONS)
def make_cmvn(
    console: Console,
    data: str,
    logdir: str = "",
    cmvndir: str = "",
    *,
    fake: Annotated[bool, "Write statistics that change nothing."] = False,
    fake_dims: Annotated[str, "Do so for some dimensions, such as 13:14:15."] = "",
    two_channel: Annotated[bool, "For whole telephone calls: count the louder side."] = False,
    **options: Any,
) -> None:
    """Compute each speaker's CMVN statistics, as steps/compute_cmvn_stats.sh does."""
    options |= {"fake": fake, "fake_dims": parse_dims(fake_dims), "two_channel": two_channel}
    with running(console, options) as keywords:
        keywords.pop("progress", None)
        count = fastfeat.make_cmvn(data, logdir, cmvndir, **keywords)
    console.say(f"{data}: CMVN statistics for {counted(count, 'speaker')}.")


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
    console.say(f"{data}: voice activity for {counted(count, 'utterance')}.")
