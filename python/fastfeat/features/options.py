"""The options of the features that come from a spectrum, and what all feature types share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fastfeat._base.declared import Options, one_of, option, options_of, require, whole_number
from fastfeat._base.errors import InputError
from fastfeat.features import weights
from fastfeat.features.presets import preset_options

MAX_THREADS = 1024
MAX_SHIFT = 1 << 30


def check_seed(seed: int) -> int:
    return whole_number("seed", seed, -(1 << 63), (1 << 64) - 1) % (1 << 64)


def check_scale(scale: float) -> float:
    require(1e-20 <= abs(scale) <= 1e20, "scale", scale, "from 1e-20 to 1e20 in size")
    return scale


# Options that several feature types declare, each in its own order.
_SHARED: dict[str, tuple[Any, str]] = {
    "sample_frequency": (16000.0, "Sample rate of the audio, in Hz."),
    "frame_length": (25.0, "Length of a frame, in milliseconds."),
    "frame_shift": (10.0, "Time between frames, in milliseconds."),
    "allow_downsample": (False, "Resample audio whose rate is higher."),
    "allow_upsample": (False, "Resample audio whose rate is lower."),
    "scale": (None, "Factor that takes the samples to the int16 scale, if they do not show it."),
    "num_ceps": (13, "Number of cepstra, C0 included."),
    "cepstral_lifter": (22.0, "Constant of the lifter; 0 for none."),
    "preset": ("", "Start from a toolkit's options: lhotse, wenet, funasr or whisper."),
    "unit_scale": (False, "Give the values for samples in [-1, 1], as lhotse does."),
    "threads": (1, "Threads for one call."),
}


def shared_option(name: str) -> Any:
    return option(*_SHARED[name])


class SignalOptions(Options):
    """What every feature type has. Each declares these itself, among its other options."""

    sample_frequency: float
    frame_shift: float
    allow_downsample: bool
    allow_upsample: bool
    seed: int
    scale: float | None
    threads: int

    _preset_type: ClassVar[str] = ""  # Its name in the presets, if it has the option `preset`.

    if not TYPE_CHECKING:

        def __new__(cls, *args, **options):
            self = super().__new__(cls, *args, **options)
            if preset := options.get("preset"):
                unset = preset_options(preset, cls._preset_type).items()
                vars(self)["_from_preset"] = {n: v for n, v in unset if n not in options}
            return self

    def __post_init__(self) -> None:
        # A preset only stands for its options, so its name is not kept.
        if (from_preset := vars(self).pop("_from_preset", None)) is not None:
            vars(self).update(from_preset, preset="")
        super().__post_init__()
        require(self.sample_frequency > 0, "sample_frequency", self.sample_frequency, "positive")
        check_seed(self.seed)
        whole_number("threads", self.threads, 1, MAX_THREADS)
        if self.scale is not None:
            check_scale(self.scale)


def needs_resampling(options: SignalOptions, rate: float | None) -> bool:
    """Whether audio at `rate` has to be resampled. Raises if the options do not allow that."""
    wanted = options.sample_frequency
    if rate is None or rate == wanted:
        return False
    allow = "allow_downsample" if rate > wanted else "allow_upsample"
    if getattr(options, allow):
        return True
    adjustable = "sample_frequency" in options_of(type(options))
    advice = f"Pass `sample_frequency`={rate:g}, or set" if adjustable else "Set"
    raise InputError(
        f"The audio's sample rate is {rate:g} Hz, but `sample_frequency` is {wanted:g}. "
        f"{advice} `{allow}` to resample."
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False, init=False)
class FrameOptions(SignalOptions):
    """How Kaldi cuts and conditions frames."""

    sample_frequency: float = shared_option("sample_frequency")
    frame_length: float = shared_option("frame_length")
    frame_shift: float = shared_option("frame_shift")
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
    allow_downsample: bool = shared_option("allow_downsample")
    allow_upsample: bool = shared_option("allow_upsample")
    max_feature_vectors: int = option(-1, "As in Kaldi, no effect on whole utterances.")
    scale: float | None = shared_option("scale")
    threads: int = shared_option("threads")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.dither <= 1e9, "dither", self.dither, "from 0 to 1e9")
        emphasis = self.preemphasis_coefficient
        require(0 <= emphasis <= 1, "preemphasis_coefficient", emphasis, "from 0 to 1")
        one_of("window_type", self.window_type, weights.WINDOWS)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SpectrogramOptions(FrameOptions):
    """The options of compute-spectrogram-feats."""

    return_raw_fft: bool = option(False, "Give the FFT's real and imaginary parts instead.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False, init=False)
class MelOptions(FrameOptions):
    """What fbank, MFCC and PLP share."""

    num_mel_bins: int = option(23, "Number of triangular mel filters.")
    low_freq: float = option(20.0, "Lower edge of the filters, in Hz.")
    high_freq: float = option(0.0, "Upper edge, in Hz; 0 or less is an offset from Nyquist.")
    vtln_warp: float = option(1.0, "Warp factor for vocal tract length normalisation.")
    vtln_low: float = option(100.0, "Lower bend of the warp, in Hz.")
    vtln_high: float = option(-500.0, "Upper bend, in Hz; below 0 is an offset from Nyquist.")
    htk_compat: bool = option(False, "Put the energy or C0 last, as HTK does.")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FbankOptions(MelOptions):
    """The options of compute-fbank-feats."""

    use_energy: bool = option(False, "Add a column with the log energy.")
    use_log_fbank: bool = option(True, "Take the log of the filters' outputs.")
    use_power: bool = option(True, "Filter the power; if false, the magnitude.")
    unit_scale: bool = shared_option("unit_scale")
    preset: str = shared_option("preset")

    _preset_type = "fbank"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MfccOptions(MelOptions):
    """The options of compute-mfcc-feats."""

    num_ceps: int = shared_option("num_ceps")
    use_energy: bool = option(True, "Replace C0 with the log energy.")
    cepstral_lifter: float = shared_option("cepstral_lifter")
    unit_scale: bool = shared_option("unit_scale")
    preset: str = shared_option("preset")

    _preset_type = "mfcc"
