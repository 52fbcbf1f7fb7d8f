"""Kaldi's feature options, and the plans that they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfeat._base.declared import Options, one_of, option, require, whole_number
from fastfeat._base.errors import InputError, OptionError
from fastfeat.features import weights
from fastfeat.features.plan import EPSILON, MAX_BANDS, MAX_FFT_SIZE, Energy, Log, Plan

MAX_THREADS = 1024
MAX_SHIFT = 1 << 30


def check_seed(seed: int) -> int:
    return whole_number("seed", seed, -(1 << 63), (1 << 64) - 1) % (1 << 64)


def check_scale(scale: float) -> float:
    require(1e-20 <= abs(scale) <= 1e20, "scale", scale, "from 1e-20 to 1e20 in size")
    return scale


@dataclass(frozen=True, kw_only=True, repr=False, eq=False, init=False)
class FrameOptions(Options):
    """What all feature types share."""

    sample_frequency: float = option(16000.0, "Sample rate of the audio, in Hz.")
    frame_length: float = option(25.0, "Length of a frame, in milliseconds.")
    frame_shift: float = option(10.0, "Time between frames, in milliseconds.")
    snip_edges: bool = option(True, "Keep only frames that fit; if false, mirror the ends.")
    dither: float = option(1.0, "Standard deviation of the noise added to samples; 0 for none.")
    seed: int = option(0, "Seed of the dither.")
    remove_dc_offset: bool = option(True, "Subtract each frame's mean.")
    preemphasis_coefficient: float = option(0.97, "Share of the previous sample to subtract.")
    window_type: str = option("povey", f"One of {', '.join(weights.WINDOWS)}.")
    blackman_coeff: float = option(0.42, "Constant term of the Blackman window.")
    round_to_power_of_two: bool = option(True, "Pad frames with zeros to a power of two.")
    raw_energy: bool = option(True, "Take the energy before pre-emphasis and the window.")
    energy_floor: float = option(0.0, "Floor on the energy, before its log.")
    subtract_mean: bool = option(False, "Subtract each column's mean over the utterance.")
    allow_downsample: bool = option(False, "Resample audio whose rate is higher.")
    allow_upsample: bool = option(False, "Resample audio whose rate is lower.")
    max_feature_vectors: int = option(-1, "As in Kaldi, no effect on whole utterances.")
    scale: float | None = option(None, "Factor on the samples: 32768 for audio in [-1, 1].")
    threads: int = option(1, "Threads for one call.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.sample_frequency > 0, "sample_frequency", self.sample_frequency, "positive")
        require(0 <= self.dither <= 1e9, "dither", self.dither, "from 0 to 1e9")
        emphasis = self.preemphasis_coefficient
        require(0 <= emphasis <= 1, "preemphasis_coefficient", emphasis, "from 0 to 1")
        one_of("window_type", self.window_type, weights.WINDOWS)
        check_seed(self.seed)
        whole_number("threads", self.threads, 1, MAX_THREADS)
        if self.scale is not None:
            check_scale(self.scale)

    def _to_samples(self, milliseconds: float) -> int:
        # Kaldi keeps its options in float32 and multiplies in double.
        rate, duration = float(np.float32(self.sample_frequency)), float(np.float32(milliseconds))
        return int(rate * 0.001 * duration)

    def _samples_in(self, name: str, low: int, high: int) -> int:
        milliseconds = getattr(self, name)
        samples = self._to_samples(milliseconds)
        if not low <= samples <= high:
            raise OptionError(
                f"`{name}` is {milliseconds:g} ms, or {samples} samples at "
                f"{self.sample_frequency:g} Hz, but must be from {low} to {high} samples."
            )
        return samples

    def _framing(self) -> dict[str, Any]:
        length = self._samples_in("frame_length", 2, MAX_FFT_SIZE)
        shift = self._samples_in("frame_shift", 1, MAX_SHIFT)
        fft_size = 1 << (length - 1).bit_length() if self.round_to_power_of_two else length
        if fft_size % 2:
            raise OptionError(
                f"`frame_length` gives an odd window size, {length} samples. "
                "Change it, or set `round_to_power_of_two` to true."
            )
        return {
            "shift": shift,
            "offset": 0 if self.snip_edges else shift // 2 - length // 2,
            "slack": shift - length if self.snip_edges else shift // 2,
            "edges": "symmetric",
            "dither": self.dither,
            "remove_dc": self.remove_dc_offset,
            "preemphasis": self.preemphasis_coefficient,
            "window": weights.window(self.window_type, length, self.blackman_coeff),
            "fft_size": fft_size,
        }

    def _energy(self, column: int) -> Energy:
        return Energy(self.raw_energy, max(self.energy_floor, EPSILON), column)

    def _build_plan(self) -> Plan:
        raise NotImplementedError

    def _doubt(self, plan: Plan) -> str | None:
        """What to warn of in a plan that is legal but probably not meant."""
        return None

    def _needs_resampling(self, rate: float | None) -> bool:
        if rate is None or rate == self.sample_frequency:
            return False
        allow = "allow_downsample" if rate > self.sample_frequency else "allow_upsample"
        if not getattr(self, allow):
            raise InputError(
                f"The audio's sample rate is {rate:g} Hz, but `sample_frequency` is "
                f"{self.sample_frequency:g}. Pass `sample_frequency`={rate:g}, "
                f"or set `{allow}` to resample."
            )
        return True


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SpectrogramOptions(FrameOptions):
    """The options of compute-spectrogram-feats."""

    return_raw_fft: bool = option(False, "Give the FFT's real and imaginary parts instead.")

    def _build_plan(self) -> Plan:
        if self.return_raw_fft:
            return Plan(**self._framing(), spectrum="complex")
        return Plan(**self._framing(), log=Log.floored(EPSILON), energy=self._energy(0))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False, init=False)
class MelOptions(FrameOptions):
    """What fbank and MFCC share."""

    num_mel_bins: int = option(23, "Number of triangular mel filters.")
    low_freq: float = option(20.0, "Lower edge of the filters, in Hz.")
    high_freq: float = option(0.0, "Upper edge, in Hz; 0 or less is an offset from Nyquist.")
    vtln_warp: float = option(1.0, "Warp factor for vocal tract length normalisation.")
    vtln_low: float = option(100.0, "Lower bend of the warp, in Hz.")
    vtln_high: float = option(-500.0, "Upper bend, in Hz; below 0 is an offset from Nyquist.")
    htk_compat: bool = option(False, "Put the energy or C0 last, as HTK does.")

    def _mel_filters(self, fft_size: int) -> weights.Doubles:
        whole_number("num_mel_bins", self.num_mel_bins, 3, MAX_BANDS)
        nyquist = self.sample_frequency / 2
        low, high = self.low_freq, self.high_freq + (nyquist if self.high_freq <= 0 else 0)
        limit = f"the Nyquist frequency, {nyquist:g} Hz"
        require(0 <= low < nyquist, "low_freq", low, f"from 0 to below {limit}")
        rule = f"above `low_freq` ({low:g} Hz) and at most {limit}"
        require(low + 0.01 < high <= nyquist, "high_freq", self.high_freq, rule)
        corners = weights.mel_corners(self.num_mel_bins, low, high)
        if self.vtln_warp != 1:
            corners = weights.to_mel(self._warp(weights.to_hertz(corners), low, high))
        return weights.mel_filters(corners, fft_size, self.sample_frequency)

    def _warp(self, hertz: weights.Doubles, low: float, high: float) -> weights.Doubles:
        """Divide by the warp between the two bends, and join those to the fixed edges."""
        warp, lower = self.vtln_warp, self.vtln_low
        require(warp > 0, "vtln_warp", warp, "positive")
        upper = self.vtln_high + (self.sample_frequency / 2 if self.vtln_high < 0 else 0)
        bends = lower * max(1, warp), upper * min(1, warp)
        if not (low < lower and bends[0] < bends[1] and upper < high):
            raise OptionError(
                f"With `vtln_warp` {warp:g}, `low_freq`, `vtln_low`, `vtln_high` and `high_freq` "
                f"must rise in that order, but are {low:g}, {lower:g}, {upper:g} and {high:g} Hz."
            )
        return np.interp(hertz, [low, *bends, high], [low, bends[0] / warp, bends[1] / warp, high])

    def _doubt(self, plan: Plan) -> str | None:
        assert plan.filterbank is not None
        if empty := self.num_mel_bins - int(plan.filterbank.any(axis=1).sum()):
            return (
                f"`num_mel_bins` is {self.num_mel_bins}, which leaves {empty} of the mel filters "
                "empty: no FFT bin falls inside. Lower it, unless your model was trained this way."
            )
        return None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FbankOptions(MelOptions):
    """The options of compute-fbank-feats."""

    use_energy: bool = option(False, "Add a column with the log energy.")
    use_log_fbank: bool = option(True, "Take the log of the filters' outputs.")
    use_power: bool = option(True, "Filter the power; if false, the magnitude.")

    def _build_plan(self) -> Plan:
        framing = self._framing()
        filters, energy = self._mel_filters(framing["fft_size"]), None
        if self.use_energy:
            energy = self._energy(len(filters) if self.htk_compat else 0)
            filters = np.insert(filters, energy.column, 0, axis=0)
        return Plan(
            **framing,
            spectrum="power" if self.use_power else "magnitude",
            filterbank=filters,
            log=Log.floored(EPSILON) if self.use_log_fbank else None,
            energy=energy,
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MfccOptions(MelOptions):
    """The options of compute-mfcc-feats."""

    num_ceps: int = option(13, "Number of cepstra, C0 included.")
    use_energy: bool = option(True, "Replace C0 with the log energy.")
    cepstral_lifter: float = option(22.0, "Constant of the lifter; 0 for none.")

    def _build_plan(self) -> Plan:
        framing = self._framing()
        filters, ceps = self._mel_filters(framing["fft_size"]), self.num_ceps
        rule = f"from 1 to `num_mel_bins` ({len(filters)})"
        require(1 <= ceps <= len(filters), "num_ceps", ceps, rule)
        output = (
            weights.dct(ceps, len(filters)) * weights.lifter(ceps, self.cepstral_lifter)[:, None]
        )
        if self.htk_compat:
            output = np.vstack([output[1:], output[0] * np.sqrt(2)])
        column = ceps - 1 if self.htk_compat else 0
        return Plan(
            **framing,
            filterbank=filters,
            log=Log.floored(EPSILON),
            output=output,
            energy=self._energy(column) if self.use_energy else None,
        )
