"""Stands in for lhotse's `Fbank`, `Mfcc` and `WhisperFbank`.

They store their features under lhotse's own types, so that plain lhotse can mix them.
"""

import dataclasses
import functools
import io
import math
from typing import Any

import lhotse
import numpy as np
import torch
from lhotse import FbankConfig, MfccConfig, WhisperFbankConfig
from lhotse.audio import backend
from lhotse.augmentation import torchaudio as augmentation
from lhotse.features.base import FEATURE_EXTRACTORS, FeatureExtractor
from lhotse.features.kaldi.layers import Wav2LogFilterBank, Wav2MFCC, Wav2Win
from lhotse.utils import compute_num_samples, is_torchaudio_available

from fastfeat._base.declared import one_of, require
from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat import _filters, _stft, whisper
from fastfeat.compat._arrays import (
    Array,
    cached,
    like,
    plain_layer,
    plain_tensor,
    random_seed,
    require_cpu,
    to_array,
    torch_noise,
)
from fastfeat.compat.torchaudio.functional import resample_as_layer
from fastfeat.features import weights, whisper_mel
from fastfeat.features.engine import Engine
from fastfeat.features.options import FbankOptions, MelOptions, MfccOptions
from fastfeat.features.plan import Energy, Log, Plan
from fastfeat.features.samples import as_signal

__all__ = ["Fbank", "FbankConfig", "Mfcc", "MfccConfig", "WhisperFbank", "WhisperFbankConfig"]

_SAME_AS_KALDI = (
    *("round_to_power_of_two", "remove_dc_offset", "window_type", "snip_edges"),
    *("raw_energy", "use_energy", "low_freq", "high_freq", "num_ceps"),
)
_ENERGY_GUARD = 1e-15


def _older_filters(config: dict[str, Any], plan: Plan) -> Array:
    """Without `torchaudio_compatible_mel_scale`, lhotse spaces the bins a little too widely."""
    rate, high, size = config["sampling_rate"], config["high_freq"] or 0, plan.fft_size
    high = high if high > 0 else high + rate / 2
    corners = weights.mel_corners(config["num_filters"], config["low_freq"], high)
    filters = weights.mel_filters(corners, size, rate * size / (size - 1))
    if config["norm_filters"]:
        full = bool(filters.any(axis=1).all())
        require(
            full, "num_filters", len(filters), "low enough that `norm_filters` finds none empty"
        )
        filters /= filters.sum(axis=1, keepdims=True)
    energy_rows = int(plan.energy is not None and plan.output is None)
    return np.pad(filters, ((energy_rows, 0), (0, 0)))


@cached
def _engine(cls: type[MelOptions], **config: Any) -> Engine:
    rate = config["sampling_rate"]
    length, shift = (math.floor(config[name] * rate) for name in ("frame_length", "frame_shift"))
    fits = shift <= length or config["snip_edges"]
    require(fits, "frame_shift", config["frame_shift"], "at most `frame_length`")
    options = {name: config[name] for name in _SAME_AS_KALDI if config.get(name) is not None}
    if cls is MfccOptions:
        options["cepstral_lifter"] = max(config["cepstral_lifter"], 0)
    options |= {"preemphasis_coefficient": config["preemph_coeff"], "dither": 0}
    plan = _stft.kaldi_plan(cls, rate, length, shift, num_mel_bins=config["num_filters"], **options)

    changes: dict[str, Any] = {"spectrum": "magnitude" if config["use_fft_mag"] else "power"}
    if not config["snip_edges"]:
        changes["offset"] = -((length - shift) // 2)
    if config["window_type"] == "blackman":
        changes["window"] = weights.periodic("blackman", length)
    if plan.energy:
        changes["energy"] = plan.energy._replace(floor=max(config["energy_floor"], _ENERGY_GUARD))
    if not config["torchaudio_compatible_mel_scale"]:
        changes["filterbank"] = _older_filters(config, plan)
    return Engine(dataclasses.replace(plan, **changes))


class _Extractor(FeatureExtractor):  # type: ignore[misc]
    _options: type[MelOptions]

    def __init__(self, config: Any = None) -> None:
        super().__init__(config)
        self._engine_for(self.config.sampling_rate)

    @property
    def device(self) -> Any:
        return self.config.device

    @property
    def frame_shift(self) -> float:
        return self.config.frame_shift

    def to(self, device: Any) -> None:
        require_cpu("device", device)

    def _engine_for(self, sampling_rate: int) -> Engine:
        config = self.config
        require_cpu("device", config.device)
        rule = f"the config's, {config.sampling_rate}"
        require(sampling_rate == config.sampling_rate, "sampling_rate", sampling_rate, rule)
        return _engine(self._options, **vars(config))

    def _dithered(self, signal: Array, template: object) -> Array:
        """lhotse dithers the signal, not each frame."""
        if not self.config.dither:
            return signal
        noise = np.random.default_rng(random_seed(template)).standard_normal(
            len(signal), np.float32
        )
        return signal + self.config.dither * noise

    def extract(self, samples: Any, sampling_rate: int) -> Any:
        """The features of (samples,) or of the first channel of (channels, samples)."""
        array = to_array("samples", samples)
        signal = self._dithered(as_signal(array[0] if array.ndim == 2 else array), samples)
        return like(samples, self._engine_for(sampling_rate).compute(signal))

    def extract_batch(self, samples: Any, sampling_rate: int, lengths: Any = None) -> Any:
        """The features of several signals: stacked if they are equally long, else a list."""
        engine, is_list = self._engine_for(sampling_rate), isinstance(samples, list | tuple)
        items = list(samples) if is_list or samples.ndim > 1 else [samples]
        if not items:
            raise InputError("`samples` is an empty batch.")
        signals = [as_signal(to_array("samples", item).squeeze()) for item in items]
        longest, plan = max(map(len, signals)), engine.plan
        hop = round(self.frame_shift * sampling_rate)
        results = []
        for signal, size in zip(
            signals, map(len, signals) if lengths is None else lengths, strict=True
        ):
            frames = min((int(size) + hop // 2) // hop, plan.num_frames(longest))
            # lhotse pads a batch with zeros, which its shorter signals' last frames then see.
            needed = min(longest, frames * plan.shift + len(plan.window))
            padded = np.pad(signal, (0, needed - len(signal))) if len(signal) < needed else signal
            results.append(engine.compute(self._dithered(padded, items[0]), frames=frames))
        if len(results) == 1 and not is_list:
            return like(items[0], results[0])
        if len(results) > 1 and len({result.shape for result in results}) == 1:
            return like(items[0], np.stack(results))
        return [like(items[0], result) for result in results]


class Fbank(_Extractor):
    """Log mel filterbank features, configured by lhotse's own `FbankConfig`."""

    name = lhotse.Fbank.name
    config_type = FbankConfig
    _options = FbankOptions

    # These work on finished features, whoever computed them.
    mix = staticmethod(lhotse.Fbank.mix)
    compute_energy = staticmethod(lhotse.Fbank.compute_energy)
    scale = staticmethod(lhotse.Fbank.scale)

    def feature_dim(self, sampling_rate: int) -> int:
        return self.config.num_filters


class Mfcc(_Extractor):
    """Mel-frequency cepstral coefficients, configured by lhotse's own `MfccConfig`."""

    name = lhotse.Mfcc.name
    config_type = MfccConfig
    _options = MfccOptions

    def feature_dim(self, sampling_rate: int) -> int:
        return self.config.num_ceps


def _whisper_frames(engine: Engine, samples: Array) -> Array:
    """As (frames, mels). lhotse rounds the count of frames, and makes up the last with zeros."""
    if samples.dtype.kind != "f":
        raise InputError(f"`samples` must be floats in [-1, 1], not {samples.dtype}.")
    signal = as_signal(samples[0] if samples.shape[:-1] == (1,) else samples)
    features, hop = whisper.log_mels(engine, signal), engine.plan.shift
    if (len(signal) + hop // 2) // hop > features.shape[1]:
        features = np.hstack([features, np.zeros((len(features), 1), np.float32)])
    return features.T


class WhisperFbank(FeatureExtractor):  # type: ignore[misc]
    """Whisper's log-mel features, configured by lhotse's own `WhisperFbankConfig`."""

    name = lhotse.WhisperFbank.name
    config_type = WhisperFbankConfig

    mix = staticmethod(lhotse.WhisperFbank.mix)
    compute_energy = staticmethod(lhotse.WhisperFbank.compute_energy)
    scale = staticmethod(lhotse.WhisperFbank.scale)

    @property
    def frame_shift(self) -> float:
        return whisper_mel.HOP / whisper_mel.RATE

    def to(self, device: Any) -> None:
        require_cpu("device", device)

    def feature_dim(self, sampling_rate: int) -> int:
        return self.config.num_filters

    def extract(self, samples: Any, sampling_rate: int) -> Any:
        """The features of (samples,) or (1, samples), as (frames, num_filters)."""
        require_cpu("device", self.config.device)
        require(sampling_rate == whisper_mel.RATE, "sampling_rate", sampling_rate, "16000")
        engine = whisper.standard_engine(self.config.num_filters)
        return like(samples, _whisper_frames(engine, to_array("samples", samples)))


# Manifests and configs that fastfeat 0.1.0 stored name these types.
FEATURE_EXTRACTORS.update({"fastfeat-fbank": Fbank, "fastfeat-mfcc": Mfcc})


def _weights(layer: Any, name: str) -> Array:
    return plain_tensor(name, getattr(layer, name))


def _framing(frames: Any, length: int) -> _stft.Framing:
    shift = int(frames.frame_shift * frames.sampling_rate)
    if frames.snip_edges:
        return _stft.whole_windows(frames.pad_length, shift, length)
    if shift > length:
        raise InputError("`frame_shift` is above `frame_length`.")
    offset = -((length - shift) // 2)
    return _stft.Framing(frames.pad_length, shift, shift // 2, offset, "symmetric")


def _layer_engine(layer: Any) -> Engine:
    """From the weights that the layer under one of lhotse's extractors holds."""
    frames, is_mfcc = plain_layer(layer.wav2win, Wav2Win), type(layer) is Wav2MFCC
    if type(layer) not in (Wav2LogFilterBank, Wav2MFCC) or (is_mfcc and layer.use_energy):
        raise InputError(f"This {type(layer).__name__} is no fbank, nor an MFCC without energy.")
    window, filters = _weights(frames, "_window"), _weights(layer, "_fb").T
    output = energy = None
    if is_mfcc:
        lifter = _weights(layer, "_lifter") if layer.cepstral_lifter > 0 else 1
        output = (_weights(layer, "_dct") * lifter).T
    if layer.use_energy:
        energy = Energy(frames.raw_energy, max(frames.energy_floor, _ENERGY_GUARD), column=0)
        filters = np.insert(filters, 0, 0, axis=0)
    return _stft.stft_engine(
        _framing(frames, len(window)),
        window,
        filters,
        output,
        remove_dc=frames.remove_dc_offset,
        preemphasis=frames.preemph_coeff,
        spectrum="magnitude" if layer.use_fft_mag else "power",
        log=Log.floored(layer._eps.item()),  # noqa: SLF001
        energy=energy,
    )


def hooked_forward(self: Any, x: Any) -> Any:
    engine, signals = _layer_engine(self), plain_tensor("x", x)
    if signals.ndim != 2 or signals.shape[1] < len(engine.plan.window):
        raise InputError("The audio is shorter than a frame, or is not (batch, samples).")
    if dither := self.wav2win.dither:
        signals = signals + dither * torch_noise(signals)
    return torch.from_numpy(_stft.frames_by_bins(engine, signals, torch.get_num_threads()))


def hooked_log_mel_spectrogram(
    audio: Any,
    filters: Any,
    n_mels: int = 80,
    n_fft: int = 400,
    window: Any = None,
    hop_length: int = 160,
    sampling_rate: int = 16000,
    device: Any = None,
) -> Any:
    require_cpu("device", "cpu" if device is None else device)
    filters, window = plain_tensor("filters", filters), plain_tensor("window", window)
    engine = whisper.engine_with(filters, n_fft, hop_length, window=window)
    samples = plain_tensor("audio", torch.as_tensor(audio))
    return torch.from_numpy(_whisper_frames(engine, samples))


def hooked_load_audio(
    self: Any,
    offset: float = 0.0,
    duration: float | None = None,
    force_opus_sampling_rate: int | None = None,
) -> Array:
    """Of an `AudioSource`."""
    from fastfeat.compat.soundfile import ALL, read_frames

    def stretch(rate: int) -> tuple[int, int]:
        count = ALL if duration is None else compute_num_samples(duration, rate)
        return compute_num_samples(offset, rate) if offset > 0 else 0, count

    current = backend.get_current_audio_backend()
    is_default = current is backend.get_default_audio_backend()
    if not is_default and type(current) is not backend.LibsndfileBackend:
        raise OptionError("The program has chosen another audio backend.")
    one_of("type", self.type, ("file", "memory"))
    file = io.BytesIO(self.source) if self.type == "memory" else self.source
    frames, rate = read_frames(file, stretch)
    if duration is not None and len(frames) < stretch(rate)[1] - 1:
        raise InputError("The audio ends before the stretch does.")
    return frames.T


def hooked_stack_audio_channels(self: Any, samples_per_source: list[Array]) -> Array:
    """The original copies even a lone source's samples, which nothing else holds."""
    if len(samples_per_source) != 1:
        raise InputError("The recording has several sources.")
    return np.atleast_2d(samples_per_source[0])


_has_torchaudio = functools.cache(is_torchaudio_available)  # It searches the disk at each call.


def _resample(samples: Any, layer: Any) -> Array:
    """lhotse's layer is a copy of torchaudio's."""
    if type(samples) is not np.ndarray or samples.dtype != np.float32:
        raise InputError("`samples` is not an array of float32.")
    return resample_as_layer(plain_layer(layer, augmentation.ResampleTensor), samples)


def hooked_resample(self: Any, samples: Any, *args: Any, **kwargs: Any) -> Any:
    if self.source_sampling_rate == self.target_sampling_rate:
        return samples
    if (layer := self.resampler) is None or not _has_torchaudio():
        raise OptionError("lhotse resamples with sox or scipy here.")
    return _resample(samples, layer)


def hooked_speed(self: Any, samples: Any, sampling_rate: int) -> Array:
    rates = round(sampling_rate * self.factor), sampling_rate
    return _resample(samples, augmentation.get_or_create_resampler(*rates))


def hooked_convolve1d(signal: Any, kernel: Any) -> Any:
    signals = plain_tensor("signal", signal), plain_tensor("kernel", kernel)
    require(signal.ndim == kernel.ndim == 1, "signal", signal.shape, "(samples,), like `kernel`")
    return torch.from_numpy(_filters.convolve(*signals))
