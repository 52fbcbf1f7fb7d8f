"""The mel stage of transformers' extractors. Each function is a method of those that it names.

Padding, masks and normalisation stay the extractors' own.
"""

import math
import sys
from typing import Any

import numpy as np

from fastfeat._base.declared import require
from fastfeat._base.errors import InputError
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, like, plain_tensor, require_cpu, to_array, torch_noise
from fastfeat.compat.whisper import WHISPER_LOG, engine_with, log_mels
from fastfeat.features.engine import Engine
from fastfeat.features.plan import Log
from fastfeat.features.samples import check_finite
from fastfeat.features.whisper_mel import limit_range


def _batch(waveform: Any, device: Any) -> Array:
    require_cpu("device", device)
    signals = plain_tensor("waveform", waveform)
    if signals.ndim != 2:
        raise InputError(f"`waveform` must be (batch, samples), not {signals.shape}.")
    return signals


def _run(engine: Engine, signals: Array, scale: float = 1.0) -> Array:
    return _stft.frames_by_bins(engine, signals, sys.modules["torch"].get_num_threads(), scale)


def whisper(self: Any, waveform: Array, device: Any = "cpu") -> Array:
    """Also Dots3Note, MossTranscribeDiarize and Qwen3ASR."""
    require_cpu("device", device)
    signals = to_array("waveform", waveform).astype(np.float32, copy=False)
    require(signals.ndim in (1, 2), "waveform", signals.shape, "(samples,) or (batch, samples)")
    engine = engine_with(self.mel_filters.T, self.n_fft, self.hop_length)
    if self.dither:
        signals = signals + self.dither * torch_noise(signals)
    return log_mels(engine, signals)


def voxtral(self: Any, waveform: Any, device: Any = "cpu", center: bool = True) -> Any:
    engine = engine_with(self.mel_filters.T, self.n_fft, self.hop_length, center)
    features = log_mels(engine, _batch(waveform, device), limited=False)
    if self.global_log_mel_max is None:
        limit_range(features)
    else:
        features.clip((self.global_log_mel_max - 8 + 4) / 4, np.inf, out=features)
    return like(waveform, features)


def nemo_engine(extractor: Any, centred: bool, signal_preemphasis: float = 0) -> Engine:
    length, guard = extractor.win_length, 2.0**-24
    pad_mode = "constant" if centred else None
    return _stft.stft_engine(
        _stft.centred_window(extractor.n_fft, extractor.hop_length, length, pad_mode),
        _stft.named_window("hanning", length, False),
        plain_tensor("mel_filters", extractor.mel_filters),
        signal_preemphasis=signal_preemphasis,
        log=Log.floored(guard, add=guard),
    )


def _nemo(extractor: Any, signals: Array, centred: bool) -> Array:
    """NeMo's features, (batch, frames, mels), lying band by band in memory."""
    engine = nemo_engine(extractor, centred)
    _stft.require_frames(engine, signals)
    threads = sys.modules["torch"].get_num_threads()
    return _stft.bins_by_frames(engine, signals, threads).swapaxes(1, 2)


def parakeet(self: Any, waveform: Any, device: Any = "cpu") -> Any:
    """Also CohereAsr."""
    return like(waveform, _nemo(self, _batch(waveform, device), centred=True))


def nemotron(self: Any, waveform: Any, device: Any = "cpu", center: bool = True) -> Any:
    precision = self.mel_filters_dtype
    require(precision == "float32", "mel_filters_dtype", precision, "float32")
    return like(waveform, _nemo(self, _batch(waveform, device), center))


def lasr(self: Any, waveform: Any, device: Any = "cpu") -> Any:
    engine = _stft.stft_engine(
        _stft.whole_windows(self.n_fft, self.hop_length, self.win_length),
        _stft.named_window("hanning", self.win_length, False),
        to_array("mel_filters", self.mel_filters).T,
        log=Log.floored(1e-5),
    )
    return like(waveform, _run(engine, _batch(waveform, device)).astype(float))


def phi4(self: Any, waveform: Any, audio_lengths: Any, device: Any = "cpu") -> Any:
    length, hop, sizes = self.win_length, self.hop_length, audio_lengths.tolist()
    if min(sizes) < length or length < 2 * hop:
        raise InputError("A clip is shorter than a frame, or frames overlap by less than half.")
    engine = _stft.stft_engine(
        _stft.whole_windows(self.n_fft, hop, length),
        _stft.named_window("hamming", length, False),
        self.mel_filters.T,
        preemphasis=self.preemphasis,
        log=Log.floored(1.0),
    )
    features = _run(engine, _batch(waveform, device), scale=32768)
    for clip, size in zip(features, sizes, strict=True):
        if size < max(sizes):  # The original blanks these frames, which reach into the padding.
            clip[engine.plan.num_frames(size) : size // hop - 1] = 0
    return like(waveform, features)


def _gemma(extractor: Any, waveform: Array, lead: int, log: Log) -> Array:
    """As (frames, mels), with `lead` zeros before the samples."""
    if waveform.shape[:-1] not in ((), (1,)) or waveform.dtype.kind != "f":
        raise InputError(f"`waveform` is {waveform.dtype}{waveform.shape}, not one clip of floats.")
    hop, emphasis = extractor.hop_length, max(extractor.preemphasis, 0)
    # Each frame is cut one sample too long, for the kind of pre-emphasis that looks back.
    looks_back = emphasis > 0 and not extractor.preemphasis_htk_flavor
    slack = lead + hop - (extractor.frame_length + 1)
    framing = _stft.Framing(extractor.fft_length, hop, slack, offset=looks_back - lead)
    engine = _stft.stft_engine(
        framing,
        extractor.window,
        extractor.mel_filters.T,
        spectrum="magnitude",
        log=log,
        preemphasis=0 if looks_back else emphasis,
        signal_preemphasis=emphasis if looks_back else 0,
    )
    signal = waveform.ravel()
    _stft.require_frames(engine, signal)
    if extractor.dither > 0:
        check_finite(signal)  # As in `torch_noise`.
        signal = signal + extractor.dither * np.random.randn(len(signal)).astype(signal.dtype)
    features = engine.compute(signal, scale=extractor.input_scale_factor).astype(float)
    if extractor.per_bin_mean is not None:
        features -= extractor.per_bin_mean[0]
    if extractor.per_bin_stddev is not None:
        features /= extractor.per_bin_stddev[0]
    return features


def gemma3n(self: Any, waveform: Array, attention_mask: Array) -> tuple[Array, Array]:
    features = _gemma(self, waveform, 0, Log.floored(float(self.mel_floor)))
    return features, attention_mask[:: self.hop_length][: len(features)].astype(bool)


def gemma4(self: Any, waveform: Array, attention_mask: Array) -> tuple[Array, Array]:
    lead, floor = self.frame_length // 2, float(self.mel_floor)
    features = _gemma(self, waveform, lead, Log.floored(floor, add=floor))
    last_samples = np.arange(len(features)) * self.hop_length + self.frame_length - lead
    return features, attention_mask[last_samples].astype(bool)


def _granite_bands(extractor: Any, audio: Any, device: Any) -> Array:
    """Whisper's log of torchaudio's mel spectrum, as (batch, frames, mels)."""
    from fastfeat.compat.torchaudio import transforms

    _batch(audio, device or "cpu")
    mel = transforms.part(extractor.mel_filters)
    return transforms.mel_bands(mel, audio, log=WHISPER_LOG)


def granite(self: Any, audio: Any, device: Any = "cpu") -> Any:
    bands = _granite_bands(self, audio, device)
    for clip in bands:
        limit_range(clip)
    batch, frames, mels = bands.shape
    require(frames > 1, "audio", "one frame long", "longer")
    return like(audio, bands[:, : frames // 2 * 2].reshape(batch, -1, 2 * mels))


def granite5(self: Any, audio: Any, device: Any = "cpu") -> Any:
    hop, stacked, reach = self.hop_length, self.frame_stacking, (self.delta_win_length - 1) // 2
    frames = math.ceil(audio.shape[1] // hop / stacked) * stacked
    if not frames or reach < 1:
        raise InputError("The audio is shorter than a frame, or `delta_win_length` is below 3.")
    if (missing := (frames - 1) * hop + 1 - audio.shape[1]) > 0:
        audio = sys.modules["torch"].nn.functional.pad(audio, (0, missing))
    bands = _granite_bands(self, audio, device)[:, :frames]
    for clip in bands:
        clip.clip(clip.max() - np.float32(self.logmel_floor_db / 4), np.inf, out=clip)
    features = np.concatenate([bands, _slopes(bands, reach)], axis=2)
    return like(audio, features.reshape(len(bands), frames // stacked, -1))


def _slopes(bands: Array, reach: int) -> Array:
    """The least-squares slope over time, with the first and last frames repeated."""
    padded = np.concatenate([*[bands[:, :1]] * reach, bands, *[bands[:, -1:]] * reach], axis=1)
    slopes, frames = np.zeros_like(bands), bands.shape[1]
    for step in range(1, reach + 1):
        later, earlier = padded[:, reach + step :], padded[:, reach - step :]
        slopes += step * (later[:, :frames] - earlier[:, :frames])
    slopes /= 2 * sum(step**2 for step in range(1, reach + 1))
    return slopes


def inkling(self: Any, waveform: Any, device: Any = "cpu") -> Any:
    signals, size, hop = _batch(waveform, device), self.n_fft, self.hop_length
    require(hop <= size, "hop_length", hop, "at most `n_fft`")
    window = plain_tensor("window", self.window)
    # Frames end at each multiple of the hop, up to the first that covers the last sample.
    framing = _stft.Framing(size, hop, hop - 1, offset=hop - size + (size - len(window)) // 2)
    magnitudes = _run(_stft.stft_engine(framing, window, spectrum="magnitude"), signals)
    magnitudes.clip(1e-5, np.inf, out=magnitudes)  # A plan floors only after its filters.
    bands = _stft.banded_product(magnitudes, plain_tensor("mel_filters", self.mel_filters))
    return like(waveform, np.log10(bands.clip(1e-10, np.inf, out=bands), out=bands))


def univnet(self: Any, waveform: Array) -> Array:
    require(not self.center, "center", self.center, "false")
    require(len(self.window) == self.n_fft, "win_length", len(self.window), "`filter_length`")
    require(waveform.ndim == 1, "waveform", waveform.shape, "(samples,)")
    engine = _stft.stft_engine(
        _stft.hifigan_framing(self.n_fft, self.hop_length, self.n_fft), self.window
    )
    bands = _stft.magnitude_bands(engine, waveform, self.mel_floor, self.mel_filters.T).T
    bands.clip(self.compression_clip_val, np.inf, out=bands)
    return np.log(bands * self.compression_factor).astype(float)
