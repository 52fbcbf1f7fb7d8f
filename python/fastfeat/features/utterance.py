"""What concerns an utterance as a whole, rather than its frames."""

from dataclasses import dataclass

import numpy as np

from fastfeat._base.declared import Options, one_of, option, whole_number
from fastfeat.features.plan import Floats


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class UtteranceOptions(Options):
    """The flags of Kaldi's feature tools that are not about the features themselves."""

    channel: int = option(-1, "Channel to use, from 0; -1 expects mono.")
    min_duration: float = option(0.0, "Skip audio shorter than this, in seconds.")
    vtln_map: str = option("", "Table of warp factors, by utterance or speaker.")
    utt2spk: str = option("", "Table of speakers, if the warp factors are by speaker.")
    output_format: str = option("kaldi", "kaldi or htk.")
    write_utt2dur: str = option("", "Table to write durations to.")
    debug_mel: bool = option(False, "Print the mel filters' weights to stderr.")

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("channel", self.channel, -1, 65535)
        one_of("output_format", self.output_format, ("kaldi", "htk"))


def subtract_mean(features: Floats) -> None:
    if len(features):
        features -= features.mean(axis=0, dtype=np.float64).astype(np.float32)
