"""The whole call of four of transformers' extractors, for arrays with their usual padding.

Any other call is the extractor's own, with only its mel stage on fastfeat.
"""

import math
import sys
from typing import Any

import numpy as np
from transformers import BatchFeature

from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat import whisper
from fastfeat.compat._arrays import Array, require_cpu, tensor_if_possible
from fastfeat.compat.torchaudio import kaldi
from fastfeat.compat.transformers.mel_stages import nemo_engine


def _plain_clips(extractor: Any, audio: Any, rate: Any, device: Any) -> list[Array]:
    require_cpu("device", device)
    if not type(extractor).__module__.startswith("transformers.models."):
        raise OptionError("The extractor is of a derived class.")
    if rate != extractor.sampling_rate:
        raise OptionError("`sampling_rate` is not given, or is not the extractor's.")
    if extractor.padding_side != "right":
        raise OptionError("`padding_side` is not the right.")
    clips = list(audio) if isinstance(audio, list | tuple) else [audio]
    if not all(type(c) is np.ndarray and c.ndim == 1 and c.dtype.kind == "f" for c in clips):
        raise InputError("The audio is not arrays of floats, each of one channel.")
    return [clip.astype(np.float32, copy=False) for clip in clips]


def _require_longest(padding: Any, *limits: Any) -> None:
    if padding not in (True, "longest") or any(limits):
        raise OptionError("The clips are not simply padded to the longest.")


def _centre(bands: Array) -> Array:
    """Subtract the mean of each row of (mels, frames) in place, and return its variance."""
    if bands.shape[1] < 2:
        raise InputError("A clip is shorter than two frames.")
    bands -= bands[:, :1].copy()  # So that a constant row becomes exactly 0.
    bands -= bands.mean(axis=1, keepdims=True)
    return np.einsum("ij,ij->i", bands, bands)[:, None] / np.float32(bands.shape[1] - 1)


def _mask(lengths: list[int], size: int, dtype: Any) -> Any:
    mask = np.zeros((len(lengths), size), dtype)
    for row, length in zip(mask, lengths, strict=True):
        row[:length] = 1
    return tensor_if_possible(mask)


def whisper_call(
    self: Any,
    raw_speech: Any,
    truncation: Any = True,
    pad_to_multiple_of: Any = None,
    return_tensors: Any = None,
    return_attention_mask: Any = None,
    padding: Any = "max_length",
    max_length: Any = None,
    sampling_rate: Any = None,
    do_normalize: Any = None,
    device: Any = "cpu",
    **kwargs: Any,
) -> Any:
    """The original copies each clip's 30 s of padding several times. Here it is never made."""
    if self.dither or self.padding_value or do_normalize or pad_to_multiple_of:
        raise OptionError("The samples are dithered, normalised or padded in an unusual way.")
    if padding not in ("max_length", "longest", True) or self.feature_size == 1:
        raise OptionError("The clips are not padded to `max_length` or to the longest.")
    if self.return_attention_mask and not return_attention_mask:
        raise OptionError("The extractor asks for a mask of samples.")
    rate = self.sampling_rate if sampling_rate is None else sampling_rate
    is_batch = type(raw_speech) is np.ndarray and raw_speech.ndim == 2
    clips = _plain_clips(self, list(raw_speech) if is_batch else raw_speech, rate, device)
    most = max_length or self.n_samples
    clips = [clip[:most] for clip in clips] if truncation else clips
    size = most if padding == "max_length" else max(map(len, clips))
    if size <= self.n_fft or max(map(len, clips)) > size:
        raise InputError("A clip is longer than `max_length`, or all are shorter than a frame.")
    engine = whisper.engine_with(self.mel_filters.T, self.n_fft, self.hop_length)
    frames = engine.plan.num_frames(size) - 1
    features = np.empty((len(clips), engine.plan.dim, frames), np.float32)
    for clip, out in zip(clips, features, strict=True):
        whisper.fill_log_mels(engine, clip, size, out)
    arrays: dict[str, Array] = {"input_features": features}
    if return_attention_mask:
        starts = np.arange(size // self.hop_length) * self.hop_length
        arrays["attention_mask"] = np.array([starts < len(clip) for clip in clips], np.int32)
    if sampling_rate is None:
        logger = sys.modules[type(self).__module__].logger
        logger.warning(
            "Pass `sampling_rate` to %s, so that it can be checked.", type(self).__name__
        )
    return BatchFeature(arrays, tensor_type=return_tensors)


def cohere_asr_call(
    self: Any,
    raw_speech: Any,
    truncation: Any = False,
    pad_to_multiple_of: Any = None,
    return_tensors: Any = None,
    return_attention_mask: Any = None,
    padding: Any = "longest",
    max_length: Any = None,
    sampling_rate: Any = None,
    do_normalize: Any = None,
    device: Any = "cpu",
    return_token_timestamps: Any = None,
    **kwargs: Any,
) -> Any:
    _require_longest(padding, truncation, pad_to_multiple_of, max_length)
    clips = _plain_clips(self, raw_speech, sampling_rate, device)
    longest = max(map(len, clips))
    if longest / sampling_rate > self.max_audio_clip_s - self.overlap_chunk_second:
        raise InputError("A clip is long enough to be split.")
    if self.preemphasis is None:
        raise OptionError("`preemphasis` is None.")
    engine = nemo_engine(self, centred=True, signal_preemphasis=self.preemphasis)
    counts = [engine.plan.num_frames(len(clip)) - 1 for clip in clips]
    features = np.zeros((len(clips), engine.plan.dim, max(counts) + 1), np.float32)
    for clip, count, out in zip(clips, counts, features, strict=True):
        if self.dither > 0:  # Its noise is seeded by the clip's length.
            torch = sys.modules["torch"]
            noise = torch.randn(len(clip), generator=torch.Generator().manual_seed(len(clip)))
            clip = noise.mul_(self.dither).numpy() + clip
        bands = engine.compute(clip, frames=count, transposed=True)
        deviations = np.sqrt(_centre(bands))
        out[:, :count] = bands / (deviations + np.float32(1e-5))
    tensors = {
        "input_features": tensor_if_possible(features.swapaxes(1, 2)),
        "attention_mask": _mask(counts, features.shape[2], bool),
    }
    result = BatchFeature(tensors, tensor_type=return_tensors)
    result["audio_chunk_index"] = [(index, None) for index in range(len(clips))]
    return result


def _round_up(size: int, unit: int) -> int:
    return math.ceil(size / unit) * unit


def _codec_fbank(extractor: Any, signal: Array, margin: int) -> Array:
    """Kaldi's fbank with each band standardised, as (frames, mels)."""
    scaled = np.zeros((1, len(signal) + 2 * margin), np.float32)
    np.multiply(signal, 32768, out=scaled[0, margin : margin + len(signal)])
    rate = extractor.sampling_rate
    bands = kaldi.fbank(
        scaled,
        num_mel_bins=extractor.num_mel_bins,
        frame_length=extractor.frame_length / rate * 1000,
        frame_shift=extractor.frame_shift / rate * 1000,
        sample_frequency=rate,
        high_freq=rate // 2,
    ).T.copy()
    variances = _centre(bands)
    return (bands / np.sqrt(variances + np.float32(1e-7))).T


def _codec_inputs(extractor: Any, clips: list[Array], margin: int) -> dict[str, Any]:
    """Each clip gains one zero, and then more up to a whole hop."""
    sizes, stride = [len(clip) + 1 for clip in clips], extractor.stride
    samples = np.zeros((len(clips), _round_up(max(sizes), extractor.hop_length)), np.float32)
    matrices = []
    for clip, size, row in zip(clips, sizes, samples, strict=True):
        row[: len(clip)] = clip
        matrices.append(
            _codec_fbank(extractor, row[: _round_up(size, extractor.hop_length)], margin)
        )
    frames = _round_up(max(map(len, matrices)), stride)
    shape = (len(clips), frames, extractor.num_mel_bins)
    features = np.full(shape, extractor.padding_value, np.float32)
    for matrix, out in zip(matrices, features, strict=True):
        out[: len(matrix)] = matrix
    whole_stacks = [len(matrix) // stride for matrix in matrices]
    return {
        "input_values": tensor_if_possible(samples[:, None]),
        "padding_mask": _mask(sizes, samples.shape[1], np.int32),
        "input_features": tensor_if_possible(features.reshape(len(clips), frames // stride, -1)),
        "input_features_mask": _mask(whole_stacks, frames // stride, np.int32),
    }


def _codec(with_margin: bool) -> Any:
    def call(
        self: Any,
        audio: Any,
        padding: Any = True,
        max_length: Any = None,
        truncation: Any = False,
        return_tensors: Any = None,
        sampling_rate: Any = None,
        device: Any = "cpu",
        **kwargs: Any,
    ) -> Any:
        _require_longest(padding, truncation, max_length)
        clips = _plain_clips(self, audio, sampling_rate, device)
        margin = self.hop_length // 2 if with_margin else 0
        return BatchFeature(_codec_inputs(self, clips, margin), tensor_type=return_tensors)

    return call


neucodec_call, xcodec2_call = _codec(with_margin=False), _codec(with_margin=True)
