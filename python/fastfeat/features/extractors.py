"""Fbank, Mfcc and Spectrogram: Kaldi's options, ready to run."""

import inspect
import os
from collections.abc import Iterable, Sequence
from dataclasses import FrozenInstanceError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.config import flag_name, read_config
from fastfeat._base.declared import describe, options_of, whole_number
from fastfeat._base.errors import InputError, OptionError, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.features.engine import Engine, Job
from fastfeat.features.options import (
    MAX_THREADS,
    FbankOptions,
    FrameOptions,
    MfccOptions,
    SpectrogramOptions,
    check_scale,
    check_seed,
)
from fastfeat.features.plan import Floats
from fastfeat.features.resampler import CHUNK, Resampler
from fastfeat.features.samples import (
    Samples,
    as_signal,
    check_finite,
    is_native,
    looks_normalised,
    to_native,
    warn_normalised,
)
from fastfeat.features.sinc import sinc_filter
from fastfeat.features.stream import Stream
from fastfeat.features.utterance import UtteranceOptions, subtract_mean

E = TypeVar("E", bound="Extractor")


class Extractor(FrameOptions):
    """What Fbank, Mfcc and Spectrogram share."""

    _engine: Engine
    _warning: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        plan = self._build_plan()
        object.__setattr__(self, "_engine", Engine(plan))
        object.__setattr__(self, "_warning", self._doubt(plan))
        if self._warning:
            warn(self._warning)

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
        return self._engine.plan.dim

    def num_frames(self, num_samples: int) -> int:
        """The number of frames in this many samples at `sample_frequency`."""
        return self._engine.plan.num_frames(whole_number("num_samples", num_samples, 0, 1 << 62))

    def __call__(
        self,
        samples: ArrayLike,
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
        threads: int | None = None,
    ) -> Floats:
        """Compute the features of one utterance: float32, (frames, dim).

        `samples` is one channel on the int16 scale. If `sample_rate` is given and is not
        `sample_frequency`, it is resampled where the options allow that. The other keywords
        override the extractor's own for this call.
        """
        return self._check_and_compute([as_signal(samples)], sample_rate, seed, scale, threads)[0]

    def batch(
        self,
        utterances: Iterable[ArrayLike],
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
        threads: int | None = None,
    ) -> list[Floats]:
        """Compute the features of many utterances. Each result equals that of a single call."""
        utterances = list(utterances)
        try:
            signals = [as_signal(samples) for samples in utterances]
            return self._check_and_compute(signals, sample_rate, seed, scale, threads)
        except InputError:
            for index, samples in enumerate(utterances):
                try:
                    check_finite(as_signal(samples))
                except InputError as error:
                    raise located(f"Utterance {index} of the batch", error) from None
            raise

    def stream(
        self,
        *,
        sample_rate: float | None = None,
        seed: int | None = None,
        scale: float | None = None,
    ) -> Stream:
        """Start an utterance whose samples arrive in chunks. Keywords are as for a call."""
        if self.subtract_mean:
            raise OptionError("`subtract_mean` needs the whole utterance, so it cannot stream.")
        return Stream(self._engine, self._resampler(sample_rate), *self._settings(seed, scale))

    def _settings(self, seed: int | None, scale: float | None) -> tuple[int, float | None]:
        seed = check_seed(self.seed if seed is None else seed)
        return seed, self.scale if scale is None else check_scale(scale)

    def _resampler(self, rate: float | None) -> Resampler | None:
        if rate is not None and self._needs_resampling(rate):
            return Resampler(rate, self.sample_frequency)
        return None

    def _check_and_compute(
        self,
        signals: list[Samples],
        rate: float | None,
        seed: int | None,
        scale: float | None,
        threads: int | None,
    ) -> list[Floats]:
        seed, scale = self._settings(seed, scale)
        threads = self.threads if threads is None else threads
        whole_number("threads", threads, 1, MAX_THREADS)
        if scale is None and any(map(looks_normalised, signals)):
            warn_normalised()
        return self._compute(signals, [seed] * len(signals), rate, scale or 1.0, threads)

    def _compute(
        self,
        signals: Sequence[Samples],
        seeds: Sequence[int],
        rate: float | None,
        scale: float,
        threads: int,
    ) -> list[Floats]:
        plan, resampling = self._engine.plan, self._needs_resampling(rate)
        jobs, results = [], []
        for signal, seed in zip(signals, seeds, strict=True):
            if resampling or (len(signal) > CHUNK and not is_native(signal)):
                out = self._compute_in_chunks(signal, rate, seed, scale, threads)
            else:
                out = np.empty((plan.num_frames(len(signal)), plan.dim), np.float32)
                jobs.append(Job(to_native(signal), out, plan.offset, 0, seed, scale))
            results.append(out)
        self._engine.run(jobs, threads)
        if self.subtract_mean:
            for out in results:
                subtract_mean(out)
        return results

    def _compute_in_chunks(
        self, signal: Samples, rate: float | None, seed: int, scale: float, threads: int
    ) -> Floats:
        """Convert and resample as the frames are made, so that no whole copy is needed."""
        check_finite(signal)
        size, resampler = len(signal), self._resampler(rate)
        if resampler:
            size = sinc_filter(rate, self.sample_frequency).output_size(size)
        out = np.empty((self.num_frames(size), self.dim), np.float32)
        stream, filled = Stream(self._engine, resampler, seed, scale, threads), 0
        step = CHUNK * min(threads, 16)
        for start in range(0, len(signal), step):
            frames = stream._advance(signal[start : start + step], last=start + step >= len(signal))
            out[filled : filled + len(frames)] = frames
            filled += len(frames)
        return out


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


EXTRACTORS: dict[str, type[Extractor]] = {"fbank": Fbank, "mfcc": Mfcc, "spectrogram": Spectrogram}
