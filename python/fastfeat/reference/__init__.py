"""The specification: the same features in plain float32 numpy, equal to the core's bit for bit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import warn
from fastfeat.features import options as _options
from fastfeat.features import samples as _samples
from fastfeat.features.plan import Floats
from fastfeat.features.signature import takes_options_of
from fastfeat.features.sinc import sinc_filter
from fastfeat.features.utterance import subtract_mean
from fastfeat.reference import stages

__all__ = ["fbank", "mfcc", "spectrogram"]


def _compute(options: _options.FrameOptions, samples: ArrayLike, rate: float | None) -> Floats:
    plan = options._build_plan()
    if doubt := options._doubt(plan):
        warn(doubt)
    signal = _samples.as_signal(samples)
    _samples.check_finite(signal)
    if options.scale is None and _samples.looks_normalised(signal):
        _samples.warn_normalised()
    signal = signal.astype(np.float32)
    if options._needs_resampling(rate):
        signal = stages.resample(signal, sinc_filter(rate, options.sample_frequency))
    features = stages.run(plan, signal, _options.check_seed(options.seed), options.scale or 1.0)
    if options.subtract_mean:
        subtract_mean(features)
    return features


@takes_options_of(_options.FbankOptions)
def fbank(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.fbank` in numpy."""
    return _compute(_options.FbankOptions(**options), samples, sample_rate)


@takes_options_of(_options.MfccOptions)
def mfcc(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.mfcc` in numpy."""
    return _compute(_options.MfccOptions(**options), samples, sample_rate)


@takes_options_of(_options.SpectrogramOptions)
def spectrogram(samples: ArrayLike, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.spectrogram` in numpy."""
    return _compute(_options.SpectrogramOptions(**options), samples, sample_rate)
