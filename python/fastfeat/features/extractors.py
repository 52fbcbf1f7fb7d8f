"""The extractors: each feature type's options, ready to run."""

import contextlib
import functools
import inspect
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import FrozenInstanceError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.config import flag_name, read_config
from fastfeat._base.declared import describe, options_of, whole_number
from fastfeat._base.errors import InputError, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.features.computer import Computer
from fastfeat.features.options import (
    MAX_THREADS,
    FbankOptions,
    FrameOptions,
    MfccOptions,
    SignalOptions,
    SpectrogramOptions,
    needs_resampling,
)
from fastfeat.features.pitch_computer import PitchComputer
from fastfeat.features.pitch_options import PitchOptions
from fastfeat.features.plan import Floats
from fastfeat.features.plan_computer import PlanComputer, WhisperComputer
from fastfeat.features.plp_computer import PlpComputer
from fastfeat.features.plp_plan import PlpOptions
from fastfeat.features.samples import check_finite
from fastfeat.features.signals import Call, Signal, Sound, in_batch
from fastfeat.features.stream import Stream
from fastfeat.features.utterance import UtteranceOptions
from fastfeat.features.vad_computer import VadComputer
from fastfeat.features.vad_options import VadOptions
from fastfeat.features.whisper_mel import WhisperOptions

E = TypeVar("E", bound="Extractor")


@functools.singledispatch
def _new_computer(options: SignalOptions) -> Computer:
    raise NotImplementedError(type(options))


_new_computer.register(FrameOptions, PlanComputer.of_kaldi)
_new_computer.register(WhisperOptions, WhisperComputer)
_new_computer.register(PlpOptions, PlpComputer)
_new_computer.register(PitchOptions, PitchComputer)
_new_computer.register(VadOptions, VadComputer)


@functools.lru_cache(maxsize=32)
def computer_for(options: SignalOptions) -> Computer:
    """What computes the features of an extractor, or of bare options. It never warns.

    Building tables costs more than a second of audio, so recent computers are kept.
    """
    return _new_computer(options)


class Extractor(SignalOptions):
    """What all extractors share."""

    _computer: Computer
    _plain_call: Call  # One without keywords.

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "_computer", computer_for(self))
        object.__setattr__(self, "_plain_call", Call.of(self, None, None, None))
        if self._computer.doubt:
            warn(self._computer.doubt)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to {name!r}: extractors are immutable")

    @classmethod
    def from_config(cls: type[E], path: StrPath, **overrides: Any) -> E:
        """Read the options from a Kaldi config file, such as conf/mfcc.conf. Keywords win."""
        own = options_of(cls)
        values = read_config(path, {**options_of(UtteranceOptions), **own})
        if foreign := [flag_name(name) for name in values if name not in own]:
            warn(f"{os.fspath(path)}: only the commands act on {', '.join(foreign)}.")
        return cls(**{**{name: values[name] for name in values if name in own}, **overrides})

    @property
    def dim(self) -> int:
        """The number of columns of the features."""
        return self._computer.dim

    def num_frames(self, num_samples: int) -> int:
        """The number of frames in this many samples at `sample_frequency`."""
        return self._computer.num_frames(whole_number("num_samples", num_samples, 0, 1 << 62))

    def __call__(
        self,
        samples: Sound,
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
        threads: int | None = None,
    ) -> Floats:
        """Compute the features of one utterance: float32, (frames, dim).

        Parameters
        ----------
        samples : array_like, Audio, (samples, rate) or path
            One channel. If its rate is known and is not `sample_frequency`, it is resampled where
            the options allow that.
        sample_rate : float, optional
            The rate of bare samples, if it may differ from `sample_frequency`.
        seed, scale, threads : optional
            These override the extractor's own for this call.
        """
        plain = sample_rate is None and seed is None and scale is None
        if plain and threads is None and (out := self._computer.compute_plain(samples)) is not None:
            return out
        call = self._plain_call if plain else Call.of(self, sample_rate, seed, scale)
        return self._computer.compute_one(call.signal(samples), self._threads(threads))

    def batch(
        self,
        utterances: Iterable[Sound],
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
        threads: int | None = None,
    ) -> list[Floats]:
        """Compute the features of many utterances. Each result equals that of a single call."""
        signals = Call.of(self, sample_rate, seed, scale).signals(utterances)
        with self._naming_the_culprit(signals):
            return self._computer.compute(signals, self._threads(threads))

    def padded(
        self,
        samples: Iterable[Sound] | ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
        threads: int | None = None,
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Compute a batch as one (batch, frames, dim) array, and each row's number of frames.

        `samples` is a list of utterances, or a (batch, samples) array or CPU tensor. `lengths`
        says how many samples of each count. A row equals a single call, followed by zeros.
        """
        signals = Call.of(self, sample_rate, seed, scale).signals(samples, lengths)
        with self._naming_the_culprit(signals):
            counts = [self._computer.frames_in(signal) for signal in signals]
            features = np.empty((len(signals), max(counts, default=0), self.dim), np.float32)
            outs = []
            for row, count in zip(features, counts, strict=True):
                outs.append(row[:count])
                row[count:] = 0
            self._computer.fill(signals, outs, self._threads(threads))
        return features, np.array(counts, np.int64)

    def stream(
        self,
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
    ) -> Stream:
        """Start an utterance whose samples arrive in chunks. Keywords are as for a call."""
        return self._computer.stream(Call.of(self, sample_rate, seed, scale))

    def _threads(self, threads: int | None) -> int:
        return self.threads if threads is None else whole_number("threads", threads, 1, MAX_THREADS)

    @contextlib.contextmanager
    def _naming_the_culprit(self, signals: Sequence[Signal]) -> Iterator[None]:
        try:
            yield
        except InputError:
            for index, signal in enumerate(signals):
                try:
                    needs_resampling(self, signal.rate)
                    check_finite(signal.samples)
                except InputError as error:
                    raise in_batch(index, error) from None
            raise


def _with_option_docs(cls: type[E]) -> type[E]:
    cls.__doc__ = (
        f"{inspect.getdoc(cls)}\n\nImmutable, picklable and safe to share between threads."
        f"\n\nParameters\n----------\n{describe(cls)}"
    )
    cls.__init__ = cls.__init__  # type: ignore[method-assign]  # help() looks in the class first.
    return cls


@public
@_with_option_docs
class Fbank(Extractor, FbankOptions):
    """Mel filterbank features, as Kaldi's compute-fbank-feats makes them."""


@public
@_with_option_docs
class Mfcc(Extractor, MfccOptions):
    """Mel-frequency cepstral coefficients, as Kaldi's compute-mfcc-feats makes them."""


@public
@_with_option_docs
class Spectrogram(Extractor, SpectrogramOptions):
    """The log power spectrum with the log energy first, as compute-spectrogram-feats makes it."""


@public
@_with_option_docs
class Plp(Extractor, PlpOptions):
    """Perceptual linear prediction cepstra, as Kaldi's compute-plp-feats makes them."""


@public
@_with_option_docs
class Pitch(Extractor, PitchOptions):
    """Each frame's NCCF and pitch in Hz, as Kaldi's compute-kaldi-pitch-feats makes them.

    With `process`, the features of compute-and-process-kaldi-pitch-feats.
    """


@public
@_with_option_docs
class Vad(Extractor, VadOptions):
    """One column: 1 for voiced frames, else 0, as Kaldi's compute-vad decides from MFCC."""


@public
@_with_option_docs
class WhisperMel(Extractor, WhisperOptions):
    """Whisper's log-mel input, as (frames, dim) and without its padding to 30 seconds."""


EXTRACTORS: dict[str, type[Extractor]] = {
    "fbank": Fbank,
    "mfcc": Mfcc,
    "spectrogram": Spectrogram,
    "plp": Plp,
    "pitch": Pitch,
    "vad": Vad,
    "whisper": WhisperMel,
}
