"""The specification: the same features in plain float32 numpy, equal to the core's bit for bit."""

from typing import Any

import numpy as np

from fastfeat._base.errors import warn
from fastfeat.features import options as _options
from fastfeat.features.kaldi_plans import doubt_about, plan_for
from fastfeat.features.plan import Floats
from fastfeat.features.samples import check_finite
from fastfeat.features.signals import Call, Signal, Sound
from fastfeat.features.signature import takes_options_of
from fastfeat.features.sinc import sinc_filter
from fastfeat.features.utterance import subtract_mean
from fastfeat.features.whisper_mel import FULL_SCALE, WhisperOptions, limit_range, whisper_plan
from fastfeat.reference import stages

__all__ = ["fbank", "mfcc", "spectrogram", "whisper_mel"]


def _signal(options: _options.SignalOptions, sound: Sound, rate: float | None) -> Signal:
    """In float32, at `sample_frequency`."""
    signal = Call.of(options, rate, None, None).signal(sound)
    check_finite(signal.samples)
    samples = signal.samples.astype(np.float32)
    if _options.needs_resampling(options, signal.rate):
        samples = stages.resample(samples, sinc_filter(signal.rate, options.sample_frequency))
    return Signal(samples, None, signal.seed, signal.scale)


def _compute(options: _options.FrameOptions, samples: Sound, rate: float | None) -> Floats:
    plan = plan_for(options)
    if doubt := doubt_about(options, plan):
        warn(doubt)
    signal = _signal(options, samples, rate)
    features = stages.run(plan, signal.samples, signal.seed, signal.scale)
    if options.subtract_mean:
        subtract_mean(features)
    return features


@takes_options_of(_options.FbankOptions)
def fbank(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.fbank` in numpy."""
    return _compute(_options.FbankOptions(**options), samples, sample_rate)


@takes_options_of(_options.MfccOptions)
def mfcc(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.mfcc` in numpy."""
    return _compute(_options.MfccOptions(**options), samples, sample_rate)


@takes_options_of(_options.SpectrogramOptions)
def spectrogram(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.spectrogram` in numpy."""
    return _compute(_options.SpectrogramOptions(**options), samples, sample_rate)


@takes_options_of(WhisperOptions)
def whisper_mel(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.whisper_mel` in numpy."""
    chosen = WhisperOptions(**options)
    signal, plan = _signal(chosen, samples, sample_rate), whisper_plan(chosen.num_mel_bins)
    features = stages.run(plan, signal.samples, scale=signal.scale / FULL_SCALE)
    limit_range(features)
    return features
