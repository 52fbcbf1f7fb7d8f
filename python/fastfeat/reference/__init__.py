"""The specification: the same features in plain float32 numpy, equal to the core's bit for bit."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import warn
from fastfeat.features import options as _options
from fastfeat.features.kaldi_plans import doubt_about, plan_for
from fastfeat.features.pitch_options import PitchOptions, ProcessingOptions
from fastfeat.features.pitch_plan import as_raw_pitch, processing_plan, tracker_plan
from fastfeat.features.plan import Floats, Plan
from fastfeat.features.plp_plan import PlpOptions, bands_plan, prediction_plan
from fastfeat.features.samples import check_finite
from fastfeat.features.signals import Call, Signal, Sound
from fastfeat.features.signature import takes_features_and_options_of, takes_options_of
from fastfeat.features.sinc import sinc_filter
from fastfeat.features.utterance import subtract_mean
from fastfeat.features.vad_options import VadOptions, VoicingOptions, energy_column, energy_plan
from fastfeat.features.whisper_mel import FULL_SCALE, WhisperOptions, limit_range, whisper_plan
from fastfeat.reference import pitch_stages, plp_stages, stages, vad_stages

__all__ = [
    "compute_vad",
    "fbank",
    "mfcc",
    "pitch",
    "plp",
    "process_pitch",
    "spectrogram",
    "vad",
    "whisper_mel",
]


def _signal(options: _options.SignalOptions, sound: Sound, rate: float | None) -> Signal:
    """In float32, at `sample_frequency`."""
    signal = Call.of(options, rate, None, None).signal(sound)
    check_finite(signal.samples)
    samples = signal.samples.astype(np.float32)
    if _options.needs_resampling(options, signal.rate):
        samples = stages.resample(samples, sinc_filter(signal.rate, options.sample_frequency))
    return Signal(samples, None, signal.seed, signal.scale)


def _run(options: _options.SignalOptions, plan: Plan, sound: Sound, rate: float | None) -> Floats:
    if doubt := doubt_about(options, plan):
        warn(doubt)
    signal = _signal(options, sound, rate)
    return stages.run(plan, signal.samples, signal.seed, signal.scale)


def _finish(options: _options.FrameOptions, features: Floats) -> Floats:
    if options.subtract_mean:
        subtract_mean(features)
    return features


def _compute(options: _options.FrameOptions, sound: Sound, rate: float | None) -> Floats:
    return _finish(options, _run(options, plan_for(options), sound, rate))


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


@takes_options_of(PlpOptions)
def plp(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.plp` in numpy."""
    chosen = PlpOptions(**options)
    logs = _run(chosen, bands_plan(chosen), samples, sample_rate)
    return _finish(chosen, plp_stages.predict(prediction_plan(chosen), logs))


@takes_options_of(PitchOptions)
def pitch(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.pitch` in numpy."""
    chosen = PitchOptions(**options)
    signal = _signal(chosen, samples, sample_rate)
    raw = pitch_stages.track(tracker_plan(chosen), signal.samples, signal.scale)
    if not chosen.process:
        return raw
    return pitch_stages.process(processing_plan(chosen), raw, signal.seed)


@takes_features_and_options_of(ProcessingOptions)
def process_pitch(features: ArrayLike, **options: Any) -> Floats:
    """Compute `fastfeat.process_pitch` in numpy."""
    chosen = ProcessingOptions(**options)
    seed = _options.check_seed(chosen.seed)
    return pitch_stages.process(processing_plan(chosen), as_raw_pitch(features), seed)


@takes_options_of(VadOptions)
def vad(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.vad` in numpy."""
    chosen = VadOptions(**options)
    energies = _finish(chosen, _run(chosen, energy_plan(chosen), samples, sample_rate))
    return vad_stages.decide(chosen, energies[:, 0])[:, None]


@takes_features_and_options_of(VoicingOptions)
def compute_vad(features: ArrayLike, **options: Any) -> Floats:
    """Compute `fastfeat.compute_vad` in numpy."""
    return vad_stages.decide(VoicingOptions(**options), energy_column(features))


@takes_options_of(WhisperOptions)
def whisper_mel(samples: Sound, sample_rate: float | None = None, **options: Any) -> Floats:
    """Compute `fastfeat.whisper_mel` in numpy."""
    chosen = WhisperOptions(**options)
    signal, plan = _signal(chosen, samples, sample_rate), whisper_plan(chosen.num_mel_bins)
    features = stages.run(
        plan, chosen.with_silence(signal.samples), scale=signal.scale / FULL_SCALE
    )
    limit_range(features)
    return features
