"""Whisper's log-mel features: their options, their plan and their floor."""

from dataclasses import dataclass

import numpy as np

from fastfeat._base.declared import option, require
from fastfeat.features import weights
from fastfeat.features.options import SignalOptions, shared_option
from fastfeat.features.plan import Floats, Log, Plan
from fastfeat.features.samples import Samples

RATE, FFT_SIZE, HOP = 16000, 400, 160
FULL_SCALE = 32768  # Whisper's samples are in [-1, 1].
RANGE = 2  # 80 dB, in the features' unit.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class WhisperOptions(SignalOptions):
    """What the models leave open."""

    num_mel_bins: int = option(80, "80, or 128 for large-v3 and turbo.")
    allow_downsample: bool = shared_option("allow_downsample")
    allow_upsample: bool = shared_option("allow_upsample")
    scale: float | None = shared_option("scale")
    threads: int = shared_option("threads")
    pad_to: float = option(0.0, "Pad shorter audio with silence to so many seconds, such as 30.")
    preset: str = shared_option("preset")

    _preset_type = "whisper"
    sample_frequency = float(RATE)
    frame_shift = 1000 * HOP / RATE
    seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.num_mel_bins in (80, 128), "num_mel_bins", self.num_mel_bins, "80 or 128")
        require(0 <= self.pad_to <= 3600, "pad_to", self.pad_to, "from 0 to 3600 seconds")

    def with_silence(self, samples: Samples) -> Samples:
        """For samples at 16 kHz."""
        missing = round(self.pad_to * RATE) - len(samples)
        return np.pad(samples, (0, missing)) if missing > 0 else samples


def whisper_plan(num_mel_bins: int) -> Plan:
    """For samples in [-1, 1]. `limit_range` completes its result."""
    corners = weights.slaney_corners(num_mel_bins, 0, RATE / 2)
    return Plan(
        shift=HOP,
        offset=-FFT_SIZE // 2,
        slack=0,  # Whisper drops the last frame.
        edges="reflect",
        window=weights.periodic("hanning", FFT_SIZE),
        fft_size=FFT_SIZE,
        filterbank=weights.linear_filters(corners, FFT_SIZE, RATE, equal_area=True),
        log=Log.floored(1e-10, scale=1 / (4 * np.log(10)), offset=1),  # (log10 + 4) / 4
    )


def limit_range(features: Floats) -> None:
    """Raise what lies over 80 dB below the peak, in place."""
    if features.size:
        features.clip(features.max() - np.float32(RANGE), np.inf, out=features)
