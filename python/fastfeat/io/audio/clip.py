"""The channels of audio in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.features.samples import Audio as Audio


def count_channels(audio: Audio) -> int:
    return 1 if audio.samples.ndim == 1 else len(audio.samples)


def check_channel(channel: int, channels: int) -> None:
    if channel >= channels:
        raise InputError(
            f"Channel {channel} is out of range: the audio has {channels}, counted from 0."
        )


def pick_channel(audio: Audio, channel: int) -> Audio:
    check_channel(channel, channels := count_channels(audio))
    return audio if channels == 1 else Audio(audio.samples[channel], audio.sample_rate)


def mix_down(audio: Audio) -> Audio:
    """The mean of the channels as float32, with any of opposite polarity inverted first.

    It is for whole recordings: `AudioFile.convert` gives a stretch that equals theirs.
    """
    if audio.samples.ndim == 1:
        return audio
    dtype = np.int16 if audio.samples.dtype == np.int16 else np.float32
    frames = np.ascontiguousarray(audio.samples.T, dtype)
    return Audio(_core.mix_down(frames, int(audio.sample_rate)), audio.sample_rate)


def from_frames(frames: NDArray[Any], rate: int) -> Audio:
    """A view of samples that are stored as (samples, channels)."""
    return Audio(frames[:, 0] if frames.shape[1] == 1 else frames.T, rate)
