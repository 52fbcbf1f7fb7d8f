"""Audio in memory. This module imports no file code, so `features` may use it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public


@public
class Audio(NamedTuple):
    """Samples on the int16 scale, as (samples,) or (channels, samples), and their rate in Hz.

    They are int16 where that loses nothing, and float32 otherwise.
    """

    samples: NDArray[Any]
    sample_rate: int

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.samples.shape[-1] / self.sample_rate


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
    """The mean of the channels, as float32. Mono is returned as it is."""
    if audio.samples.ndim == 1:
        return audio
    total = audio.samples[0].astype(np.float32)
    for channel in audio.samples[1:]:
        total += channel
    total /= len(audio.samples)
    return Audio(total, audio.sample_rate)


def from_frames(frames: NDArray[Any], rate: int) -> Audio:
    """A view of samples that are stored as (samples, channels)."""
    return Audio(frames[:, 0] if frames.shape[1] == 1 else frames.T, rate)
