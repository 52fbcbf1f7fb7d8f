"""Features in one call."""

import functools
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from fastfeat._base.errors import warn
from fastfeat._base.pickling import public
from fastfeat.features.computer import Computer
from fastfeat.features.extractors import computer_for
from fastfeat.features.options import (
    FbankOptions,
    MfccOptions,
    SignalOptions,
    SpectrogramOptions,
    check_seed,
)
from fastfeat.features.pitch_computer import processed
from fastfeat.features.pitch_options import PitchOptions, ProcessingOptions
from fastfeat.features.pitch_plan import as_raw_pitch, processing_plan
from fastfeat.features.plan import Floats
from fastfeat.features.plp_plan import PlpOptions
from fastfeat.features.signals import Call, Sound
from fastfeat.features.signature import takes_features_and_options_of, takes_options_of
from fastfeat.features.vad_computer import voiced_frames
from fastfeat.features.vad_options import VadOptions, VoicingOptions, energy_column
from fastfeat.features.whisper_mel import WhisperOptions


@functools.lru_cache(maxsize=32)
def cached_computer(cls: Callable[..., SignalOptions], /, **options: Any) -> Computer:
    """Checking the options costs more than a second of audio, so this skips it when it can."""
    return computer_for(cls(**options))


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
    if rate is None and seed is None and (out := computer.compute_plain(samples)) is not None:
        return out
    signal = Call.of(computer.options, rate, seed, None).signal(samples)
    return computer.compute_one(signal, computer.options.threads)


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
@takes_options_of(PlpOptions)
def plp(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's perceptual linear prediction cepstra."""
    return _compute(PlpOptions, samples, sample_rate, options)


@public
@takes_options_of(PitchOptions)
def pitch(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Kaldi's NCCF and pitch in Hz, or with `process` the features made from them."""
    return _compute(PitchOptions, samples, sample_rate, options)


@public
@takes_features_and_options_of(ProcessingOptions)
def process_pitch(features: ArrayLike, **options: Any) -> Floats:
    """Turn rows of NCCF and pitch into the features that a model takes: float32, (frames, dim)."""
    chosen = ProcessingOptions(**options)
    return processed(processing_plan(chosen), as_raw_pitch(features), check_seed(chosen.seed))


@public
@takes_options_of(VadOptions)
def vad(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Decide from their energy which frames are voiced, as one column of 1 and 0."""
    return _compute(VadOptions, samples, sample_rate, options)


@public
@takes_features_and_options_of(VoicingOptions)
def compute_vad(features: ArrayLike, **options: Any) -> Floats:
    """Decide from the log energy in the first column which frames are voiced.

    Returns float32, (frames,): 1 or 0.
    """
    return voiced_frames(VoicingOptions(**options), energy_column(features))


@public
@takes_options_of(WhisperOptions)
def whisper_mel(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute Whisper's log-mel input, without its padding to 30 seconds."""
    return _compute(WhisperOptions, samples, sample_rate, options)
