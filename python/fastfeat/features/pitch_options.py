"""The options of Kaldi's pitch tools."""

from dataclasses import dataclass

from fastfeat._base.declared import (
    Options,
    changed_options,
    option,
    options_of,
    require,
    whole_number,
)
from fastfeat._base.errors import OptionError
from fastfeat.features.options import SignalOptions, check_seed, shared_option

MAX_FILTER_WIDTH = 100
MAX_DELTA_WINDOW = 999
MAX_DELAY = 10_000
MAX_INT32 = (1 << 31) - 1


def _in_range(options: Options, name: str, low: float, high: float) -> None:
    value = getattr(options, name)
    require(low <= value <= high, name, value, f"from {low:g} to {high:g}")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TrackerOptions(Options):
    """The options of compute-kaldi-pitch-feats."""

    sample_frequency: float = shared_option("sample_frequency")
    frame_length: float = shared_option("frame_length")
    frame_shift: float = shared_option("frame_shift")
    snip_edges: bool = option(True, "Keep only frames that fit; if false, pad the ends with zeros.")
    min_f0: float = option(50.0, "Lowest pitch, in Hz.")
    max_f0: float = option(400.0, "Highest pitch, in Hz.")
    soft_min_f0: float = option(10.0, "Bias against low pitch, in Hz.")
    penalty_factor: float = option(0.1, "Cost of a change in pitch.")
    delta_pitch: float = option(0.005, "Relative step between the pitches that are tried.")
    nccf_ballast: float = option(7000.0, "How much less the correlation of quiet frames counts.")
    nccf_ballast_online: bool = option(False, "Judge what is quiet from the audio so far.")
    preemphasis_coefficient: float = option(0.0, "Share of the previous sample to subtract.")
    resample_frequency: float = option(4000.0, "Rate at which the audio is correlated, in Hz.")
    lowpass_cutoff: float = option(1000.0, "Cutoff of the filter before that, in Hz.")
    lowpass_filter_width: int = option(1, "Zero crossings on each side of that filter.")
    upsample_filter_width: int = option(5, "The same for the filter that interpolates lags.")
    recompute_frame: int = option(500, "Under this many frames, a loud end revises what is quiet.")
    frames_per_chunk: int = option(0, "Imitates online decoding, so it must be 0.")
    simulate_first_pass_online: bool = option(False, "Imitates online decoding; must be false.")
    max_frames_latency: int = option(0, "As in Kaldi, no effect on whole utterances.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("frames_per_chunk", "simulate_first_pass_online"):
            if getattr(self, name):
                raise OptionError(
                    f"`{name}` imitates Kaldi's online decoder, which fastfeat does not do. "
                    "Leave it out to get the pitch of whole utterances."
                )
        for name in ("sample_frequency", "resample_frequency"):
            rate = getattr(self, name)
            require(rate >= 1 and rate == int(rate), name, rate, "a whole number of Hz")
        nyquist = min(self.sample_frequency, self.resample_frequency) / 2
        rule = f"from 1 to half of `sample_frequency` and of `resample_frequency` ({nyquist:g} Hz)"
        require(1 <= self.lowpass_cutoff <= nyquist, "lowpass_cutoff", self.lowpass_cutoff, rule)
        rule = f"from 1 to below `max_f0` ({self.max_f0:g} Hz)"
        require(1 <= self.min_f0 < self.max_f0, "min_f0", self.min_f0, rule)
        _in_range(self, "soft_min_f0", 0, self.max_f0)
        _in_range(self, "penalty_factor", 0, 1e6)
        _in_range(self, "delta_pitch", 1e-4, 1)
        _in_range(self, "nccf_ballast", 0, 1e12)
        _in_range(self, "preemphasis_coefficient", 0, 1)
        for name in ("lowpass_filter_width", "upsample_filter_width"):
            whole_number(name, getattr(self, name), 1, MAX_FILTER_WIDTH)
        whole_number("recompute_frame", self.recompute_frame, 0, MAX_INT32)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProcessingOptions(Options):
    """The options of process-kaldi-pitch-feats."""

    add_pov_feature: bool = option(True, "Give the warped NCCF, a measure of voicing.")
    add_normalized_log_pitch: bool = option(True, "Give log pitch less its mean in a window.")
    add_delta_pitch: bool = option(True, "Give the slope of log pitch.")
    add_raw_log_pitch: bool = option(False, "Give log pitch itself.")
    pov_scale: float = option(2.0, "Factor on the warped NCCF.")
    pov_offset: float = option(0.0, "Added to it after that.")
    pitch_scale: float = option(2.0, "Factor on normalised log pitch.")
    normalization_left_context: int = option(75, "Frames of that window before each frame.")
    normalization_right_context: int = option(75, "Frames of that window after each frame.")
    delta_pitch_scale: float = option(10.0, "Factor on the slope.")
    delta_pitch_noise_stddev: float = option(0.005, "Noise added to the slope first; 0 for none.")
    delta_window: int = option(2, "Frames on each side that the slope is fitted to.")
    delay: int = option(0, "Extra copies of the first frame.")
    seed: int = option(0, "Seed of the slope's noise.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("pov_scale", "pov_offset", "pitch_scale", "delta_pitch_scale"):
            _in_range(self, name, -1e9, 1e9)
        _in_range(self, "delta_pitch_noise_stddev", 0, 1e9)
        for name in ("normalization_left_context", "normalization_right_context"):
            whole_number(name, getattr(self, name), 0, MAX_INT32)
        whole_number("delta_window", self.delta_window, 1, MAX_DELTA_WINDOW)
        whole_number("delay", self.delay, 0, MAX_DELAY)
        check_seed(self.seed)


# Kaldi's tool calls the seed srand.
PROCESSING_FLAGS = dict(options_of(ProcessingOptions))
PROCESSING_FLAGS["srand"] = PROCESSING_FLAGS.pop("seed")._replace(name="srand")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PitchOptions(ProcessingOptions, TrackerOptions, SignalOptions):
    """Both, for the extractor."""

    process: bool = option(False, "Give the features that a model takes, not NCCF and Hz.")
    allow_downsample: bool = shared_option("allow_downsample")
    allow_upsample: bool = shared_option("allow_upsample")
    scale: float | None = option(1.0, "Factor on the samples. Pitch does not depend on it.")
    threads: int = option(1, "Threads for one call, one utterance to each.")

    def __post_init__(self) -> None:
        super().__post_init__()
        processing = options_of(ProcessingOptions).keys() - {"seed"}
        if not self.process and (unused := sorted(processing & changed_options(self).keys())):
            raise OptionError(f"`{unused[0]}` has no effect unless `process` is true.")
