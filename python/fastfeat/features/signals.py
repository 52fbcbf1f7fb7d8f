"""From the arguments of a call to the record that a computer takes."""

import numbers
import os
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

import fastfeat
from fastfeat._base.errors import InputError, located
from fastfeat.features.options import SignalOptions, check_scale, check_seed
from fastfeat.features.samples import (
    Audio,
    Samples,
    as_array,
    as_mono,
    is_interleaved,
    several_channels,
)
from fastfeat.features.scale import factor_for

Sound: TypeAlias = ArrayLike | Audio | tuple[ArrayLike, float] | str | os.PathLike[str]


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

    def signal(self, sound: Sound, length: int | None = None) -> Signal:
        """Of the first `length` samples, or of all."""
        rate, scale = self.rate, self.scale
        samples: Any = sound
        if not isinstance(sound, np.ndarray):
            if isinstance(sound, str | os.PathLike):
                # Through the public name, since this package knows nothing of files.
                sound = fastfeat.read_audio(sound)
            if isinstance(sound, Audio):
                scale = scale or 1.0
            if pair := _samples_and_rate(sound):
                samples, rate = pair
                if self.rate not in (None, rate):
                    raise InputError(
                        f"The audio is at {rate:g} Hz, but `sample_rate` is {self.rate:g}. "
                        "Leave it out."
                    )
        samples = as_mono(samples)
        if length is not None:
            if not 0 <= length <= len(samples):
                raise InputError(f"`lengths` says {length}, but it has {len(samples)} samples.")
            samples = samples[:length]
        return Signal(samples, rate, self.seed, scale or factor_for(samples))

    def signals(
        self, batch: Iterable[Sound] | ArrayLike, lengths: ArrayLike | None = None
    ) -> list[Signal]:
        """Of a list or a (batch, samples) array, cut to `lengths` without a copy."""
        sounds = _utterances(batch)
        counts = [None] * len(sounds) if lengths is None else _counts(lengths, len(sounds))
        signals: list[Signal] = []
        for sound, count in zip(sounds, counts, strict=True):
            try:
                signals.append(self.signal(sound, count))
            except InputError as error:
                raise in_batch(len(signals), error) from None
        return signals


def _samples_and_rate(sound: Any) -> tuple[Any, float] | None:
    """Of what brings its rate: an Audio or the like, or a pair as soundfile and SciPy give them."""
    if hasattr(sound, "sample_rate") and hasattr(sound, "samples"):
        return sound.samples, sound.sample_rate
    if isinstance(sound, tuple) and len(sound) == 2:
        for samples, rate in (sound, sound[::-1]):
            if isinstance(rate, numbers.Real) and hasattr(samples, "__len__"):
                return samples, float(rate)
    return None


def _utterances(batch: Any) -> list[Sound]:
    if isinstance(batch, str | os.PathLike) or _samples_and_rate(batch):
        raise InputError("A batch cannot be a single Audio, pair or path. Put it in a list.")
    if hasattr(batch, "shape"):
        batch = as_array(batch)
        if batch.ndim < 2 and batch.dtype.kind in "iuf":
            raise InputError(f"A batch must be (batch, samples), but has the shape {batch.shape}.")
        if is_interleaved(batch):
            raise several_channels(batch, "A batch is a list, or (batch, samples).")
    return list(batch)


def _counts(lengths: ArrayLike, utterances: int) -> list[int]:
    counts = np.asarray(lengths)
    if counts.shape != (utterances,) or (utterances and counts.dtype.kind not in "iu"):
        raise InputError(
            f"`lengths` must be {utterances} whole numbers of samples, one for each utterance, "
            f"but is {counts.dtype} of shape {counts.shape}."
        )
    return cast(list[int], counts.tolist())


def in_batch(index: int, error: InputError) -> Exception:
    return located(f"Utterance {index} of the batch", error)
