"""Stands in for lhotse's `Fbank`, `Mfcc` and `WhisperFbank`.

They store their features under lhotse's own types, so that plain lhotse can mix them.
"""

import dataclasses
import math
from typing import Any

import lhotse
import numpy as np
from lhotse import FbankConfig, MfccConfig, WhisperFbankConfig
from lhotse.features.base import FEATURE_EXTRACTORS, FeatureExtractor

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat import _plans, _whisper_frames
from fastfeat.compat._arrays import Array, cached, like, random_seed, require_cpu, to_array
from fastfeat.features import weights, whisper_mel
from fastfeat.features.engine import Engine
from fastfeat.features.options import FbankOptions, MelOptions, MfccOptions
from fastfeat.features.plan import Plan
from fastfeat.features.samples import as_signal

__all__ = ["Fbank", "FbankConfig", "Mfcc", "MfccConfig", "WhisperFbank", "WhisperFbankConfig"]

_SAME_AS_KALDI = (
    *("round_to_power_of_two", "remove_dc_offset", "window_type", "snip_edges"),
    *("raw_energy", "use_energy", "low_freq", "high_freq", "num_ceps"),
)
ENERGY_GUARD = 1e-15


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
    plan = _plans.kaldi_plan(
        cls, rate, length, shift, num_mel_bins=config["num_filters"], **options
    )

    changes: dict[str, Any] = {"spectrum": "magnitude" if config["use_fft_mag"] else "power"}
    if not config["snip_edges"]:
        changes["offset"] = -((length - shift) // 2)
    if config["window_type"] == "blackman":
        changes["window"] = weights.periodic("blackman", length)
    if plan.energy:
        changes["energy"] = plan.energy._replace(floor=max(config["energy_floor"], ENERGY_GUARD))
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
        engine = _whisper_frames.standard_engine(self.config.num_filters)
        return like(samples, _whisper_frames.lhotse_frames(engine, to_array("samples", samples)))


# Manifests and configs that fastfeat 0.1.0 stored name these types.
FEATURE_EXTRACTORS.update({"fastfeat-fbank": Fbank, "fastfeat-mfcc": Mfcc})
