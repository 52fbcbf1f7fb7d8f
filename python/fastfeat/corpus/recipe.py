"""From one utterance's audio to its features, as Kaldi's feature tools do it."""

import itertools
import zlib
from array import array
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.config import flag_name, flag_value, read_config
from fastfeat._base.declared import Option, changed_options, check_names, one_of, options_of
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.textfile import StrPath, encode
from fastfeat.corpus.perturb import Perturbation
from fastfeat.features.computer import Computer
from fastfeat.features.extractors import EXTRACTORS, Extractor, computer_for
from fastfeat.features.functions import cached_computer
from fastfeat.features.options import needs_resampling
from fastfeat.features.plan import Floats
from fastfeat.features.resampler import resample
from fastfeat.features.samples import Samples
from fastfeat.features.signals import Signal
from fastfeat.features.sinc import resampling_rates
from fastfeat.features.utterance import UtteranceOptions
from fastfeat.io.audio.clip import Audio, count_channels, mix_down, pick_channel
from fastfeat.io.objects.compressed import AUTOMATIC, encode_compressed
from fastfeat.io.objects.kinds import decode_buffers
from fastfeat.postprocess.cmvn import Stats, cmvn_stats
from fastfeat.postprocess.context import add_deltas, stack_frames

# Options that name tables or formats, where a data directory has fixed files.
TOOL_ONLY = ("vtln_map", "utt2spk", "write_utt2dur", "output_format", "debug_mel")

_NO_BEARING = ("threads", "allow_downsample", "allow_upsample")  # On the values.
_PROCESSED_AT_ANY_RATE = {"process": True, "allow_downsample": True, "allow_upsample": True}

Remark = Callable[[str, str], None]  # Takes an utterance's id and a sentence about it.


def recipe_options(feature_type: str) -> dict[str, Option]:
    """Everything that a config file for this feature type may hold."""
    one_of("feature_type", feature_type, EXTRACTORS)
    own = options_of(EXTRACTORS[feature_type])
    mel_only = () if "vtln_warp" in own else ("vtln_map", "utt2spk", "debug_mel")
    return {**own, **{n: o for n, o in options_of(UtteranceOptions).items() if n not in mel_only}}


def gather_options(
    feature_type: str, config: StrPath | None, overrides: dict[str, Any]
) -> dict[str, Any]:
    known = recipe_options(feature_type)
    check_names(overrides, known)
    return {**(read_config(config, known) if config else {}), **overrides}


def config_lines(*option_sets: object) -> list[str]:
    """A Kaldi config file of what differs from the defaults, and bears on the result."""
    options = {n: v for each in option_sets for n, v in changed_options(each).items()}
    return [f"{flag_name(n)}={flag_value(v)}" for n, v in options.items() if n != "threads"]


def utterance_seed(seed: int, key: str) -> int:
    """Each utterance has its own dither, wherever it stands in a list."""
    text = encode(f"{seed} {key}")
    return zlib.crc32(text) << 32 | zlib.crc32(text[::-1])  # The core mixes it further.


def kaldi_seconds(samples: int, rate: float) -> float:
    """The duration, rounded to float32 as in Kaldi."""
    return array("f", [array("f", [samples])[0] / rate])[0]


def kaldi_duration(audio: Audio) -> float:
    return kaldi_seconds(audio.samples.shape[-1], audio.sample_rate)


class Request(NamedTuple):
    """An utterance, ready to be computed."""

    computer: Computer
    signal: Signal


class PastedPitch(NamedTuple):
    """Columns that follow the features, as paste-feats joins them."""

    extractor: Extractor
    length_tolerance: int = 2


def pitch_beside(extractor: Extractor) -> PastedPitch:
    """Kaldi's processed pitch, on the frames of other features."""
    shared = ("sample_frequency", "frame_shift", "frame_length", "snip_edges")
    options = {name: getattr(extractor, name) for name in shared if hasattr(extractor, name)}
    pitch = EXTRACTORS["pitch"](**options, **_PROCESSED_AT_ANY_RATE)
    return PastedPitch(pitch)


class Stacking(NamedTuple):
    frames: int = 1
    step: int = 1


class Recipe(NamedTuple):
    extractor: Extractor
    utterance: UtteranceOptions
    deltas: bool = False
    mix_down: bool = False
    pitch: PastedPitch | None = None
    stacking: Stacking = Stacking()
    perturbation: Perturbation = Perturbation()

    @classmethod
    def build(cls, feature_type: str, options: dict[str, Any], deltas: bool = False) -> "Recipe":
        outer = options_of(UtteranceOptions)
        extractor = EXTRACTORS[feature_type](**{n: v for n, v in options.items() if n not in outer})
        utterance = UtteranceOptions(**{n: v for n, v in options.items() if n in outer})
        if utterance.utt2spk and not utterance.vtln_map:
            raise OptionError("`utt2spk` is of use only with `vtln_map`.")
        return cls(extractor, utterance, bool(deltas))

    @property
    def feature_type(self) -> str:
        return next(name for name, cls in EXTRACTORS.items() if isinstance(self.extractor, cls))

    @property
    def seconds_per_frame(self) -> float:
        return computer_for(self.extractor).seconds_per_frame * self.stacking.step

    @property
    def dim(self) -> int:
        pitch = computer_for(self.pitch.extractor).dim if self.pitch else 0
        return (self.computer().dim + pitch) * (3 if self.deltas else 1) * self.stacking.frames

    def as_flags(self) -> dict[str, str]:
        """`extract`'s options that would give these features, where they are not the defaults."""
        speeds = [copy.speed for copy in self.perturbation.copies]
        own = changed_options(self.extractor) | changed_options(self.utterance)
        further = {
            "deltas": self.deltas,
            "add_pitch": bool(self.pitch),
            "stack_count": self.stacking.frames > 1 and self.stacking.frames,
            "stack_step": self.stacking.step > 1 and self.stacking.step,
            "speed": speeds != [1] and ",".join(map(str, speeds)),
            "volume": ",".join(map(str, self.perturbation.volume or ())),
        }
        flags = {"feature_type": self.feature_type, **own}
        flags |= {name: value for name, value in further.items() if value}
        return {name: flag_value(flags[name]) for name in flags if name not in _NO_BEARING}

    def as_config(self) -> list[str]:
        return config_lines(self.extractor, self.utterance)

    def description(self) -> dict[str, object]:
        """All that bears on the features, in plain values."""
        described = self._asdict()
        described.update(extractor=self.feature_type, utterance=self.as_config())
        if self.pitch:
            described["pitch"] = config_lines(self.pitch.extractor), self.pitch.length_tolerance
        return described

    def computer(self, warp: float | None = None) -> Computer:
        if warp is None or not hasattr(self.extractor, "vtln_warp"):
            return computer_for(self.extractor)
        options = {**changed_options(self.extractor), "vtln_warp": warp}
        cls: Any = type(self.extractor)
        return cached_computer(cls, **options)

    def check(self, key: str, seconds: float, channels: int, remark: Remark) -> None:
        """This, `prepare` and `compute` raise InputError or OptionError to skip an utterance."""
        if seconds < np.float32(self.utterance.min_duration):
            raise InputError(f"The audio lasts {seconds:g} s, less than `min_duration`.")
        if channels > 1 and self.utterance.channel < 0 and not self.mix_down:
            remark(key, f"The audio has {channels} channels and no `channel` is set; using 0.")

    @property
    def preferred_rate(self) -> int | None:
        """What Opus may decode straight to, where any rate may be resampled."""
        options = self.extractor
        resamples = options.allow_downsample and options.allow_upsample
        return int(options.sample_frequency) if resamples else None

    def one_channel(self, audio: Audio) -> Samples:
        if self.mix_down and self.utterance.channel < 0:
            return mix_down(audio).samples
        return pick_channel(audio, max(self.utterance.channel, 0)).samples

    def signal(self, key: str, audio: Audio, speed: float = 1.0, gain: float = 1.0) -> Signal:
        extractor, samples = self.extractor, self.one_channel(audio)
        rate: float = audio.sample_rate
        if speed != 1:
            needs_resampling(extractor, rate)  # Another speed does not allow another rate.
            samples = resample(samples, *resampling_rates(rate, speed, extractor.sample_frequency))
            rate = extractor.sample_frequency
        seed = utterance_seed(extractor.seed, key)
        return Signal(samples, rate, seed, (extractor.scale or 1.0) * gain)

    def prepare(self, key: str, audio: Audio, warp: float | None, remark: Remark) -> Request:
        self.check(key, kaldi_duration(audio), count_channels(audio), remark)
        return Request(self.computer(warp), self.signal(key, audio))

    def compute(self, requests: Iterable[Request]) -> list[Floats]:
        """Neighbours with the same computer go to the core in one call."""
        results: list[Floats] = []
        for computer, alike in itertools.groupby(requests, lambda each: each.computer):
            signals = [each.signal for each in alike]
            features = computer.compute(signals, self.extractor.threads)
            if self.pitch:
                features = _paste(features, signals, self.pitch)
            results += map(self.finish, features)
        return results

    @property
    def needs_finishing(self) -> bool:
        return self.deltas or self.stacking != Stacking()

    def finish(self, features: Floats) -> Floats:
        if self.deltas:
            features = add_deltas(features)
        if self.stacking != Stacking():
            features = stack_frames(features, count=self.stacking.frames, step=self.stacking.step)
        return features


def _paste(features: list[Floats], signals: list[Signal], pitch: PastedPitch) -> list[Floats]:
    pasted = []
    for left, right in zip(features, computer_for(pitch.extractor).compute(signals), strict=True):
        frames = min(len(left), len(right))
        if not frames or abs(len(left) - len(right)) > pitch.length_tolerance:
            raise InputError(
                f"There are {len(left)} frames of features and {len(right)} of pitch. Neither may "
                f"be 0, and `paste_length_tolerance` lets them differ by {pitch.length_tolerance}."
            )
        pasted.append(np.hstack([left[:frames], right[:frames]]))
    return pasted


class Wanted(NamedTuple):
    """What is to be made of the features while they are still in the CPU's caches."""

    compressed: bool = False
    stats: bool = False
    keep_empty: bool = True  # Kaldi counts audio shorter than a frame as a success.
    audio_facts: bool = False  # Whether each recording's header is to be noted.


class Computed(NamedTuple):
    key: str
    frames: int
    seconds: float
    values: Floats | list[Any]  # The features, or the buffers of a compressed matrix.
    stats: Stats | None  # Of the values as a reader will get them.


def package(key: str, features: Floats, seconds: float, wanted: Wanted) -> Computed:
    values = encode_compressed(features, AUTOMATIC) if wanted.compressed else features
    stats = None
    if wanted.stats and len(features):
        stats = cmvn_stats(decode_buffers(values) if isinstance(values, list) else values)
    return Computed(key, len(features), seconds, values, stats)
