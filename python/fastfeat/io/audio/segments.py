"""Kaldi's segments: the parts of recordings that are utterances."""

import math
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat._base.textfile import fields
from fastfeat.io.audio.clip import Audio, check_channel, count_channels, pick_channel

MIN_LENGTH, MAX_OVERSHOOT = 0.1, 0.5


class Segment(NamedTuple):
    recording: str
    start: float
    end: float  # -1 is the recording's end.
    channel: int | None


class SampleRange(NamedTuple):
    first: int
    last: int  # One past it.
    channel: int


def parse_segment(text: str) -> Segment:
    """Parse what follows the utterance's id."""
    words = fields(text)
    try:
        recording, start, end, *channel = words
        segment = Segment(recording, float(start), float(end), int(*channel) if channel else None)
    except (ValueError, TypeError):
        hint = " Write decimals with a point." if "," in text else ""
        raise InputError(
            f"Expected a recording, a start, an end and perhaps a channel, not {text!r}.{hint}"
        ) from None
    if not (0 <= segment.start < math.inf and (segment.channel or 0) >= 0):
        raise InputError("The segment's start and channel must not be negative.")
    if segment.end != -1 and not segment.start < segment.end < math.inf:
        raise InputError(f"The segment ends at {end} s, which is not after its start at {start} s.")
    return segment


def segment_range(
    segment: Segment,
    length: int,
    rate: int,
    channels: int,
    *,
    min_length: float = MIN_LENGTH,
    max_overshoot: float = MAX_OVERSHOOT,
) -> SampleRange:
    """Where the segment lies in a recording of `length` samples, by Kaldi's rules."""
    _, start, end, channel = segment
    duration = length / rate
    if start > duration or end > duration + max_overshoot:
        raise InputError(
            f"The segment, {start:g} to {end:g} s, is outside the recording of {duration:g} s."
        )
    end = duration if end < 0 else min(end, duration)
    first, last = int(start * rate + 0.5), int(end * rate + 0.5)
    # Kaldi's limit is a float32, so its 0.1 is a little more than 0.1.
    if end - start < float(np.float32(min_length)) or first >= last:
        raise InputError(
            f"The segment is too short: {end - start:g} s is not over {min_length:g} s."
        )
    if channel is None and channels > 1:
        raise NoChannelError(
            f"The recording has {channels} channels and none is chosen. "
            "Add the channel, from 0, as a fifth field in segments."
        )
    check_channel(channel or 0, channels)
    return SampleRange(first, last, channel or 0)


def cut_segment(
    audio: Audio,
    segment: Segment,
    min_length: float = MIN_LENGTH,
    max_overshoot: float = MAX_OVERSHOOT,
) -> Audio:
    """A view of the segment's samples."""
    length, rate, channels = audio.samples.shape[-1], audio.sample_rate, count_channels(audio)
    part = segment_range(
        segment, length, rate, channels, min_length=min_length, max_overshoot=max_overshoot
    )
    return Audio(pick_channel(audio, part.channel).samples[part.first : part.last], rate)


class NoChannelError(InputError):
    """The one fault of a segment at which Kaldi stops rather than skips."""
