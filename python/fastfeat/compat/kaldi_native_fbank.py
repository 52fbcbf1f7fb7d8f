"""Stands in for `kaldi_native_fbank`'s streaming fbank, MFCC and Whisper features."""

import dataclasses
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastfeat._base.declared import one_of, require, whole_number
from fastfeat._base.errors import FastfeatError, InputError, OptionError
from fastfeat.compat import _stft
from fastfeat.compat._arrays import Array, cached, random_seed, to_array
from fastfeat.features import options as _kaldi
from fastfeat.features import weights, whisper_mel
from fastfeat.features.engine import Engine
from fastfeat.features.plan import EPSILON, MAX_BANDS, SMALLEST_NORMAL, Log, Plan
from fastfeat.features.stream import Stream

__all__ = [
    "FbankOptions",
    "FrameExtractionOptions",
    "MelBanksOptions",
    "MfccOptions",
    "OnlineFbank",
    "OnlineMfcc",
    "OnlineWhisperFbank",
    "WhisperFeatureOptions",
]

T = TypeVar("T", bound="_Options")


@dataclass(slots=True)
class _Options:
    def as_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        if values.get("max_feature_vectors") == -1:
            del values["max_feature_vectors"]  # The original has no such key.
        return {n: v.as_dict() if isinstance(v, _Options) else v for n, v in values.items()}

    @classmethod
    def from_dict(cls: type[T], values: dict[str, Any]) -> T:
        options = cls()
        for name in values.keys() & {each.name for each in dataclasses.fields(cls)}:
            nested, value = getattr(options, name), values[name]
            setattr(
                options, name, nested.from_dict(value) if isinstance(nested, _Options) else value
            )
        return options


@dataclass(slots=True)
class FrameExtractionOptions(_Options):
    """If `max_feature_vectors` is positive, only that many of the latest frames are kept."""

    samp_freq: float = 16000.0
    frame_shift_ms: float = 10.0
    frame_length_ms: float = 25.0
    dither: float = 3e-5
    preemph_coeff: float = 0.97
    remove_dc_offset: bool = True
    window_type: str = "povey"
    round_to_power_of_two: bool = True
    blackman_coeff: float = 0.42
    snip_edges: bool = True
    max_feature_vectors: int = -1


@dataclass(slots=True)
class MelBanksOptions(_Options):
    num_bins: int = 25
    low_freq: float = 20.0
    high_freq: float = 0.0
    vtln_low: float = 100.0
    vtln_high: float = -500.0
    debug_mel: bool = False
    htk_mode: bool = False
    is_librosa: bool = False
    norm: str = "slaney"
    use_slaney_mel_scale: bool = True
    floor_to_int_bin: bool = False


@dataclass(slots=True)
class FbankOptions(_Options):
    frame_opts: FrameExtractionOptions = field(default_factory=FrameExtractionOptions)
    mel_opts: MelBanksOptions = field(default_factory=lambda: MelBanksOptions(23))
    use_energy: bool = False
    energy_floor: float = 0.0
    raw_energy: bool = True
    htk_compat: bool = False
    use_log_fbank: bool = True
    use_log_floor: bool = True
    eps: float = EPSILON
    use_power: bool = True


@dataclass(slots=True)
class MfccOptions(_Options):
    frame_opts: FrameExtractionOptions = field(default_factory=FrameExtractionOptions)
    mel_opts: MelBanksOptions = field(default_factory=lambda: MelBanksOptions(23))
    num_ceps: int = 13
    use_energy: bool = True
    energy_floor: float = 0.0
    raw_energy: bool = True
    cepstral_lifter: float = 22.0
    htk_compat: bool = False


@dataclass(slots=True)
class WhisperFeatureOptions(_Options):
    """As in the original, Whisper's own framing overrides `frame_opts`."""

    frame_opts: FrameExtractionOptions = field(default_factory=FrameExtractionOptions)
    dim: int = 80


def _librosa_filters(mel: MelBanksOptions, rate: float, fft_size: int) -> Array:
    one_of("norm", mel.norm, ("slaney", ""))
    high = mel.high_freq if mel.high_freq > 0 else mel.high_freq + rate / 2
    corners = _stft.mel_corners(mel.num_bins, mel.low_freq, high, mel.use_slaney_mel_scale)
    if not mel.floor_to_int_bin:
        return weights.linear_filters(corners, fft_size, rate, equal_area=bool(mel.norm))
    bins = np.floor(corners * (fft_size + 1) / rate)[:, None]
    # Unlike python_speech_features' filters, these are open at both ends.
    filters = _stft.snapped_filters(corners, fft_size, rate)
    at = np.arange(filters.shape[1])
    filters = np.where(at == bins[1:-1], 1, filters) * ((at > bins[:-2]) & (at < bins[2:]))
    return filters * 2 / np.maximum(bins[2:] - bins[:-2], 1) if mel.norm else filters


def _filters(mel: MelBanksOptions, rate: float, plan: Plan) -> Array:
    assert plan.filterbank is not None
    filters = plan.filterbank.copy()
    first = int(len(filters) > mel.num_bins and plan.energy is not None and plan.energy.column == 0)
    if mel.is_librosa:
        filters[first : first + mel.num_bins] = _librosa_filters(mel, rate, plan.fft_size)
    elif mel.htk_mode and mel.low_freq:
        filters[first, np.flatnonzero(filters[first])[:1]] = 0
    return filters


@cached
def _engine(
    cls: type[_kaldi.MelOptions],
    frame_values: tuple[Any, ...],
    mel_values: tuple[Any, ...],
    **rest: Any,
) -> Engine:
    frame, mel = FrameExtractionOptions(*frame_values), MelBanksOptions(*mel_values)
    require(not mel.debug_mel, "debug_mel", True, "false: fastfeat prints nothing")
    floored, eps = rest.pop("use_log_floor", True), rest.pop("eps", EPSILON)
    require(eps >= SMALLEST_NORMAL, "eps", eps, f"at least {SMALLEST_NORMAL:.2g}")
    per_millisecond = np.float32(frame.samp_freq) * np.float32(0.001)
    plan = _stft.kaldi_plan(
        cls,
        frame.samp_freq,
        int(per_millisecond * np.float32(frame.frame_length_ms)),
        int(per_millisecond * np.float32(frame.frame_shift_ms)),
        dither=abs(frame.dither),
        preemphasis_coefficient=frame.preemph_coeff,
        remove_dc_offset=frame.remove_dc_offset,
        window_type="hanning" if frame.window_type == "hann" else frame.window_type,
        round_to_power_of_two=frame.round_to_power_of_two,
        blackman_coeff=frame.blackman_coeff,
        snip_edges=frame.snip_edges,
        num_mel_bins=mel.num_bins,
        low_freq=mel.low_freq,
        high_freq=mel.high_freq,
        **rest,
    )
    changes: dict[str, Any] = {"filterbank": _filters(mel, frame.samp_freq, plan)}
    if frame.window_type == "hann":
        changes["window"] = weights.periodic("hanning", len(plan.window))
    lowest = float(mel.htk_mode)  # HTK floors the filters' outputs at 1.
    if plan.log:
        changes["log"] = (
            Log.floored(max(lowest, eps)) if floored else Log.floored(lowest + eps, add=eps)
        )
    else:
        require(not mel.htk_mode, "htk_mode", True, "false if `use_log_fbank` is")
    return Engine(dataclasses.replace(plan, **changes))


def _kaldi_engine(cls: type[_kaldi.MelOptions], opts: FbankOptions | MfccOptions) -> Engine:
    values = opts.as_dict()
    frame, mel = (tuple(values.pop(name).values()) for name in ("frame_opts", "mel_opts"))
    return _engine(cls, frame, mel, **values)


@cached
def _whisper_engine(dim: int) -> Engine:
    """Whisper's filters on Kaldi's frames. The log is left to the caller, who knows the peak."""
    plan = whisper_mel.whisper_plan(whole_number("dim", dim, 1, MAX_BANDS))
    half = plan.shift // 2
    framing: dict[str, Any] = {"offset": plan.offset + half, "slack": half, "edges": "symmetric"}
    return Engine(dataclasses.replace(plan, **framing, log=None))


class _NoFrameError(FastfeatError, IndexError, RuntimeError):
    """The original raises the one for a frame to come, and the other for one discarded."""


class _Online:
    def __init__(self, engine: Engine, frame: FrameExtractionOptions) -> None:
        self._stream = Stream(engine, None, random_seed() if frame.dither else 0, 1.0)
        self._rate, self._most = frame.samp_freq, frame.max_feature_vectors
        self._dim = engine.plan.dim
        self._shift = float(np.float32(frame.frame_shift_ms) / np.float32(1000))
        self._frames: dict[int, Array] = {}
        self._ready, self._finished = 0, False

    @property
    def dim(self) -> int:
        return self._dim

    @property
    def frame_shift_in_seconds(self) -> float:
        return self._shift

    @property
    def num_frames_ready(self) -> int:
        """The frames computed so far, those that were discarded included."""
        return self._ready

    def accept_waveform(self, sampling_rate: float, waveform: Any) -> None:
        if sampling_rate != self._rate:
            raise InputError(
                f"`sampling_rate` is {sampling_rate}, but `samp_freq` is {self._rate}."
            )
        self._keep(self._stream.accept(to_array("waveform", waveform)))

    def input_finished(self) -> None:
        self._keep(self._stream.finish())
        self._finished = True

    def is_last_frame(self, frame: int) -> bool:
        return self._finished and frame == self._ready - 1

    def get_frame(self, frame: int) -> Array:
        try:
            return self._frames[frame]
        except KeyError:
            first = self._ready - len(self._frames)
            raise _NoFrameError(
                f"`frame` is {frame}, but only frames from {first} to below {self._ready} are held."
            ) from None

    def pop(self, n: int) -> None:
        """Discard the oldest `n` frames."""
        first = self._ready - len(self._frames)
        for frame in range(first, min(first + n, self._ready)):
            del self._frames[frame]

    def _keep(self, frames: Array) -> None:
        self._frames.update(enumerate(frames, self._ready))
        self._ready += len(frames)
        if 0 < self._most < len(self._frames):
            self.pop(len(self._frames) - self._most)


class OnlineFbank(_Online):
    """Streaming filterbank features, from `FbankOptions`."""

    def __init__(self, opts: FbankOptions) -> None:
        super().__init__(_kaldi_engine(_kaldi.FbankOptions, opts), opts.frame_opts)


class OnlineMfcc(_Online):
    """Streaming MFCCs, from `MfccOptions`."""

    def __init__(self, opts: MfccOptions) -> None:
        super().__init__(_kaldi_engine(_kaldi.MfccOptions, opts), opts.frame_opts)


class OnlineWhisperFbank(_Online):
    """Streaming mel powers for Whisper, before the log, from `WhisperFeatureOptions`."""

    def __init__(self, opts: WhisperFeatureOptions) -> None:
        most = opts.frame_opts.max_feature_vectors
        frame = FrameExtractionOptions(dither=0, max_feature_vectors=most)
        super().__init__(_whisper_engine(opts.dim), frame)


class _StreamError(InputError, RuntimeError):
    """The original raises RuntimeError for NaN, and for samples after the end."""


def _require_known(values: dict[str, Any], options: Any) -> None:
    known = {each.name for each in dataclasses.fields(options)}
    for name, value in values.items():
        if name not in known:
            raise OptionError(f"This version has the option `{name}`, which fastfeat does not.")
        if isinstance(value, dict):
            _require_known(value, getattr(options, name))


def _hooked(online: Any, options_class: Any, dithers: bool = True) -> type:
    """Our class `online`, made from the original's options and passing for its namesake."""
    # The hook has put a subclass of that name in the compiled class's place.
    namesakes = getattr(sys.modules["kaldi_native_fbank"], online.__name__).__mro__
    compiled = [cls for cls in namesakes if cls.__name__ == online.__name__][-1]

    class Hooked(online):  # type: ignore[misc]
        __class__ = compiled  # For isinstance.

        def __init__(self, opts: Any) -> None:
            if type(opts).__name__ != options_class.__name__:
                raise OptionError(f"`opts` is not a {options_class.__name__}.")
            values = opts.as_dict()
            options = options_class.from_dict(values)
            _require_known(values, options)
            if dithers and options.frame_opts.dither:
                raise OptionError("Its dither cannot be reproduced. Set `frame_opts.dither` to 0.")
            online.__init__(self, options)

        def accept_waveform(self, sampling_rate: float, waveform: Any) -> None:
            if isinstance(waveform, Iterator):
                waveform = list(waveform)
            try:
                if len(waveform):  # The original accepts an empty chunk even after the end.
                    online.accept_waveform(self, sampling_rate, waveform)
            except InputError as error:
                raise _StreamError(*error.args) from None

    Hooked.__name__ = Hooked.__qualname__ = compiled.__name__
    return Hooked


def __getattr__(name: str) -> type:
    """The hook's classes are made on demand, since older versions lack some of the classes."""
    match name:
        case "hooked_OnlineFbank":
            return _hooked(OnlineFbank, FbankOptions)
        case "hooked_OnlineMfcc":
            return _hooked(OnlineMfcc, MfccOptions)
        case "hooked_OnlineWhisperFbank":
            return _hooked(OnlineWhisperFbank, WhisperFeatureOptions, dithers=False)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
