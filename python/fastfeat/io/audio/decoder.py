"""What the module of each format provides."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat import _core
from fastfeat._base.errors import FastfeatError, InputError

Frames = NDArray[Any]  # (samples, channels), contiguous, on the int16 scale.

INT16: np.dtype[Any] = np.dtype(np.int16)
FLOAT32: np.dtype[Any] = np.dtype(np.float32)
ENDLESS = 1 << 62  # More samples or bytes than any file has.

_AUDIBLE_GAP = 0.1
_SHORTEN_ALLOWANCE, _SHORTEN_SAMPLES_IN_A_BYTE = 1 << 22, 512


class UnrecognisedAudio(InputError):
    """No format that we know starts like this."""


class Decoder:
    """Gives a file's samples in order, and what its container says. Lengths are for one channel."""

    def __init__(self, format: str, rate: int, channels: int, dtype: np.dtype[Any]) -> None:
        self.format = format  # The codec, or for plain samples their container: "opus", "wav".
        self.rate, self.channels, self.dtype = rate, channels, dtype
        self.promised: int | None = None  # The length that the container states.
        self.is_cut = False  # Whether the container shows in another way that its end is missing.
        self.unread_bytes = 0  # Beyond the end that the container states.
        self.flaws: list[str] = []  # Each continues a sentence that starts with the file's name.

    def prefer(self, rate: int | None, mono: bool) -> None:
        """A hint, before the first read. A decoder that takes it changes `rate` or `channels`."""

    def read_into(self, out: Frames) -> int:
        """How many samples were written. 0 is the end."""
        raise NotImplementedError

    def known_length(self) -> int | None:
        """The true length, if it can be had without decoding. Only then is `seek` called."""
        return None

    def stated_length(self) -> int | None:
        """The length for lists and reports: a container's word may be a frame out."""
        return self.known_length()

    def seek(self, position: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def fill(self, out: Frames) -> Frames:
        """The part of `out` that was written: all of it, unless the audio ends."""
        filled = 0
        while filled < len(out) and (count := self.read_into(out[filled:])):
            filled += count
        return out[:filled]

    def note_gap(self, start: float, seconds: float) -> None:
        """Silence stands in for lost packets. The first gap that would be heard is reported."""
        if seconds >= _AUDIBLE_GAP and not any(flaw.startswith("lacks") for flaw in self.flaws):
            self.flaws.append(
                f"lacks {seconds:.2f} s of audio at {start:.2f} s; silence takes its place"
            )

    def check_unchanged(self, rate: int, channels: int, position: int) -> None:
        if rate != self.rate:
            change = f"sample rate changes from {self.rate} to {rate} Hz"
            remedy = "Pass `sample_rate` to read it at one rate."
        elif channels != self.channels:
            change = f"number of channels changes from {self.channels} to {channels}"
            remedy = "Pass `mono` to mix them down."
        else:
            return
        raise InputError(f"The {change} at {position / self.rate:.2f} s. {remedy}")


def check_shorten_expansion(samples: int, size: int) -> None:
    """In its usual blocks of 256, digital silence takes a byte for 410 samples."""
    if samples > _SHORTEN_ALLOWANCE + _SHORTEN_SAMPLES_IN_A_BYTE * size:
        raise InputError(
            f"The shorten stream expands to over {_SHORTEN_SAMPLES_IN_A_BYTE} samples for each of "
            "its bytes, which is more than silence does. It is probably damaged."
        )


@contextlib.contextmanager
def library_errors(library: str) -> Iterator[None]:
    """Whatever a decoding library raises fails this one file, not the job that reads it."""
    try:
        yield
    except (FastfeatError, _core.BadAudio, OSError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{library} failed on this audio: {type(error).__name__}: {error}"
        ) from error
