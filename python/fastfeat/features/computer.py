"""The one interface behind every feature type, whether a plan can express it or not."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from fastfeat._base.errors import OptionError
from fastfeat.features.options import SignalOptions, needs_resampling
from fastfeat.features.plan import Floats
from fastfeat.features.signals import Call, Signal
from fastfeat.features.sinc import sinc_filter
from fastfeat.features.stream import Stream


class Computer(ABC):
    """Turns signals into features. Immutable, and shared between threads.

    An extractor is the public face of one. The rest of the package calls `computer_for`.
    """

    options: SignalOptions
    dim: int
    seconds_per_frame: float  # The true shift, a whole number of samples.
    doubt: str | None = None  # What to warn of in options that are legal but probably not meant.

    @abstractmethod
    def num_frames(self, num_samples: int) -> int:
        """For samples at `sample_frequency`."""

    @abstractmethod
    def fill(self, signals: Sequence[Signal], outs: Sequence[Floats], threads: int) -> None:
        """Write each signal's features to its C-ordered array of `frames_in(signal)` rows.

        Raises InputError if any signal cannot be used.
        """

    def frames_in(self, signal: Signal) -> int:
        size = len(signal.samples)
        if needs_resampling(self.options, signal.rate):
            size = sinc_filter(signal.rate, self.options.sample_frequency).output_size(size)
        return self.num_frames(size)

    def compute(self, signals: Sequence[Signal], threads: int = 1) -> list[Floats]:
        outs = [np.empty((self.frames_in(each), self.dim), np.float32) for each in signals]
        self.fill(signals, outs, threads)
        return outs

    def compute_one(self, signal: Signal, threads: int = 1) -> Floats:
        return self.compute([signal], threads)[0]

    def compute_plain(self, sound: object, /) -> Floats | None:
        """A short way for the commonest call, without keywords. None where it does not apply."""
        return None

    def stream(self, call: Call) -> Stream:
        raise OptionError("These features depend on the whole utterance, so they cannot stream.")
