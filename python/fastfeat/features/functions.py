"""Features in one call."""

import functools
from collections.abc import Callable
from typing import Any

from fastfeat._base.errors import warn
from fastfeat._base.pickling import public
from fastfeat.features.computer import Computer
from fastfeat.features.extractors import Extractor, computer_for
from fastfeat.features.options import FbankOptions, MfccOptions, SignalOptions, SpectrogramOptions
from fastfeat.features.plan import Floats
from fastfeat.features.signals import Call, Sound
from fastfeat.features.signature import takes_options_of
from fastfeat.features.whisper_mel import WhisperOptions


@functools.lru_cache(maxsize=32)
def cached_computer(cls: Callable[..., SignalOptions], /, **options: Any) -> Computer:
    """Checking the options costs more than a second of audio, so this skips it when it can."""
    return computer_for(cls(**options))


def cached_extractor(cls: type[Extractor], options: dict[str, Any]) -> Extractor:
    return cls(**options)


def _compute(
    cls: Callable[..., SignalOptions], samples: Sound, rate: float | None, options: dict[str, Any]
) -> Floats:
    seed = options.pop("seed", None)  # It may differ on every call.
    try:
        computer = cached_computer(cls, **options)
    except TypeError:  # A value that cannot be hashed is a wrong one, and the class says why.
        computer = computer_for(cls(**options))
    if computer.doubt:
        warn(computer.doubt)
    signal = Call.of(computer.options, rate, seed, None).signal(samples)
    return computer.compute([signal], computer.options.threads)[0]


@public
@takes_options_of(FbankOptions)
def fbank(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's mel filterbank features."""
    return _compute(FbankOptions, samples, sample_rate, options)


@public
@takes_options_of(MfccOptions)
def mfcc(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's mel-frequency cepstral coefficients."""
    return _compute(MfccOptions, samples, sample_rate, options)


@public
@takes_options_of(SpectrogramOptions)
def spectrogram(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's log power spectrum, with the log energy in its first column."""
    return _compute(SpectrogramOptions, samples, sample_rate, options)


@public
@takes_options_of(WhisperOptions)
def whisper_mel(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Whisper's log-mel input, without its padding to 30 seconds."""
    return _compute(WhisperOptions, samples, sample_rate, options)
