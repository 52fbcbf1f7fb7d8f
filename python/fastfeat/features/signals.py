"""From the arguments of a call to the record that a computer takes."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError, located
from fastfeat.features.options import SignalOptions, check_scale, check_seed
from fastfeat.features.samples import (
    Samples,
    as_array,
    as_signal,
    looks_normalised,
    warn_normalised,
)


class WithRate(Protocol):
    """What features need of `fastfeat.Audio`."""

    @property
    def samples(self) -> Samples: ...

    @property
    def sample_rate(self) -> int: ...


class _RatedSamples(NamedTuple):
    samples: Samples
    sample_rate: int


Sound: TypeAlias = ArrayLike | WithRate


class Signal(NamedTuple):
    """One channel of one utterance, and what may differ from one utterance to the next."""

    samples: Samples  # One-dimensional, of any real type.
    rate: float | None = None  # None stands for the options' `sample_frequency`.
    seed: int = 0  # From 0 to 2**64 - 1.
    scale: float = 1.0


class Call(NamedTuple):
    """The keywords of a call, checked, with the options' values for those not given."""

    rate: float | None
    seed: int
    scale: float | None

    @classmethod
    def of(
        cls, options: SignalOptions, rate: float | None, seed: int | None, scale: float | None
    ) -> "Call":
        seed = check_seed(options.seed if seed is None else seed)
        return cls(rate, seed, options.scale if scale is None else check_scale(scale))

    def signal(self, sound: Sound) -> Signal:
        signal = self._unwrap(sound)
        if self.scale is None and looks_normalised(signal.samples):
            warn_normalised()
        return signal

    def signals(self, sounds: Iterable[Sound]) -> list[Signal]:
        _refuse_single_audio(sounds)
        signals: list[Signal] = []
        for sound in sounds:
            try:
                signals.append(self._unwrap(sound))
            except InputError as error:
                raise in_batch(len(signals), error) from None
        if self.scale is None and any(looks_normalised(each.samples) for each in signals):
            warn_normalised()
        return signals

    def _unwrap(self, sound: Sound) -> Signal:
        samples, rate = samples_and_rate(sound, self.rate)
        return Signal(samples, rate, self.seed, self.scale or 1.0)


def samples_and_rate(sound: Sound, rate: float | None) -> tuple[Samples, float | None]:
    """An Audio brings its own rate, which a given `rate` must not contradict."""
    if not hasattr(sound, "sample_rate"):
        return as_signal(sound), rate
    audio = cast(WithRate, sound)
    if rate is not None and rate != audio.sample_rate:
        raise InputError(
            f"The Audio is at {audio.sample_rate} Hz, but `sample_rate` is {rate:g}. Leave it out."
        )
    return as_signal(audio.samples), audio.sample_rate


def unpadded(batch: Iterable[Sound] | ArrayLike, lengths: ArrayLike | None) -> list[Sound]:
    """The utterances of a list or of a (batch, samples) array, cut to `lengths` without a copy."""
    _refuse_single_audio(batch)
    if hasattr(batch, "shape"):
        batch = as_array(cast(ArrayLike, batch))
        if batch.ndim < 2:
            raise InputError(f"A batch must be (batch, samples), but has the shape {batch.shape}.")
    sounds = list(cast(Iterable[Sound], batch))
    if lengths is None:
        return sounds
    counts = np.asarray(lengths)
    if counts.shape != (len(sounds),) or (sounds and counts.dtype.kind not in "iu"):
        raise InputError(
            f"`lengths` must be {len(sounds)} whole numbers of samples, one for each utterance, "
            f"but is {counts.dtype} of shape {counts.shape}."
        )
    for index, count in enumerate(counts.tolist()):
        try:
            sounds[index] = _first_samples(sounds[index], count)
        except InputError as error:
            raise in_batch(index, error) from None
    return sounds


def _refuse_single_audio(batch: object) -> None:
    if hasattr(batch, "sample_rate"):
        raise InputError("A batch cannot be a single Audio. Put it in a list.")


def _first_samples(sound: Sound, count: int) -> Sound:
    samples, rate = samples_and_rate(sound, None)
    if not 0 <= count <= len(samples):
        raise InputError(f"`lengths` says {count}, but it has {len(samples)} samples.")
    return samples[:count] if rate is None else _RatedSamples(samples[:count], int(rate))


def in_batch(index: int, error: InputError) -> Exception:
    return located(f"Utterance {index} of the batch", error)
