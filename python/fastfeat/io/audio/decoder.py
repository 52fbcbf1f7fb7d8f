"""What the module of each format provides."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError

Frames = NDArray[Any]  # (samples, channels), contiguous, on the int16 scale.

INT16: np.dtype[Any] = np.dtype(np.int16)
FLOAT32: np.dtype[Any] = np.dtype(np.float32)

# Float audio may overshoot 1, but not by 24 dB.
_LOUDEST_FLOAT = 16
_ON_THE_WRONG_SCALE = (
    "has float samples far beyond 1, as if on the int16 scale already; "
    "if so, they come out 32768 times too large"
)


class UnrecognisedAudio(InputError):
    """No format that we know starts like this."""


class Decoder:
    """Gives a file's samples in order, and what its container says. Lengths are for one channel."""

    def __init__(self, rate: int, channels: int, dtype: np.dtype[Any]) -> None:
        self.rate, self.channels, self.dtype = rate, channels, dtype
        self.promised: int | None = None  # The length that the container states.
        self.is_cut = False  # Whether the container shows in another way that its end is missing.
        self.unread_bytes = 0  # Beyond the end that the container states.
        self.flaws: list[str] = []  # Each continues a sentence that starts with the file's name.

    def read_into(self, out: Frames) -> int:
        """How many samples were written. 0 is the end."""
        raise NotImplementedError

    def known_length(self) -> int | None:
        """The true length, if it can be had without decoding. Only then is `seek` called."""
        return None

    def seek(self, position: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def scale_floats(self, samples: Frames) -> None:
        """From full scale at 1 to the int16 scale, in place."""
        with np.errstate(all="ignore"):
            peak = max(samples.max(initial=0), -samples.min(initial=0))
            if peak > _LOUDEST_FLOAT and _ON_THE_WRONG_SCALE not in self.flaws:
                self.flaws.append(_ON_THE_WRONG_SCALE)
            samples *= 32768

    def check_unchanged(self, rate: int, channels: int, place: str) -> None:
        if rate != self.rate:
            change = f"sample rate changes from {self.rate} to {rate} Hz"
        elif channels != self.channels:
            change = f"number of channels changes from {self.channels} to {channels}"
        else:
            return
        raise InputError(f"The {change} at {place}. Split the file there, or convert it.")


class ChainDecoder(Decoder):
    """Files that were joined end to end. Only one part is open at a time."""

    def __init__(self, first: Decoder, later: Iterable[Callable[[], Decoder]]) -> None:
        super().__init__(first.rate, first.channels, first.dtype)
        self._part: Decoder | None = first
        self._later = iter(later)
        self._position = self._part_start = 0

    def read_into(self, out: Frames) -> int:
        while self._part is not None:
            if count := self._part.read_into(out):
                self._position += count
                return count
            self._next_part(self._part)
        return 0

    def _next_part(self, ended: Decoder) -> None:
        decoded = self._position - self._part_start
        self.promised = (self.promised or 0) + max(ended.promised or 0, decoded)
        self.is_cut |= ended.is_cut
        self.unread_bytes += ended.unread_bytes
        self.flaws += ended.flaws
        self.close()
        if open_part := next(self._later, None):
            self._part, self._part_start = open_part(), self._position
            place = f"{self._position / self.rate:.2f} s"
            self.check_unchanged(self._part.rate, self._part.channels, place)
            if self._part.dtype != self.dtype:
                raise InputError(f"The kind of sample changes at {place}. Split the file there.")

    def close(self) -> None:
        if self._part is not None:
            self._part.close()
            self._part = None


def chain(parts: Iterable[Callable[[], Decoder]]) -> Decoder:
    first, *later = parts
    return ChainDecoder(first(), later) if later else first()
