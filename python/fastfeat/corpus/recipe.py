"""From one utterance's audio to its features, as Kaldi's feature tools do it."""

import itertools
import zlib
from array import array
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.config import flag_name, flag_value, read_config
from fastfeat._base.declared import Option, check_names, one_of, options_of
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.textfile import StrPath, encode
from fastfeat.features.extractors import EXTRACTORS, Extractor
from fastfeat.features.functions import cached_extractor
from fastfeat.features.plan import Floats
from fastfeat.features.samples import Samples
from fastfeat.features.utterance import UtteranceOptions
from fastfeat.io.audio.reading import Audio, count_channels, pick_channel
from fastfeat.postprocess.context import add_deltas

# Options that name tables or formats, where a data directory has fixed files.
TOOL_ONLY = ("vtln_map", "utt2spk", "write_utt2dur", "output_format", "debug_mel")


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


def utterance_seed(seed: int, key: str) -> int:
    """Each utterance has its own dither, wherever it stands in a list."""
    text = encode(f"{seed} {key}")
    return zlib.crc32(text) << 32 | zlib.crc32(text[::-1])  # The core mixes it further.


def kaldi_duration(audio: Audio) -> float:
    """In float32."""
    return array("f", [array("f", [audio.samples.shape[-1]])[0] / audio.sample_rate])[0]


class Request(NamedTuple):
    """An utterance, ready to be computed."""

    extractor: Extractor
    rate: int
    samples: Samples
    seed: int


class Recipe(NamedTuple):
    extractor: Extractor
    utterance: UtteranceOptions
    deltas: bool = False

    @classmethod
    def build(cls, feature_type: str, options: dict[str, Any], deltas: bool = False) -> "Recipe":
        outer = options_of(UtteranceOptions)
        extractor = EXTRACTORS[feature_type](**{n: v for n, v in options.items() if n not in outer})
        utterance = UtteranceOptions(**{n: v for n, v in options.items() if n in outer})
        if utterance.utt2spk and not utterance.vtln_map:
            raise OptionError("`utt2spk` is of use only with `vtln_map`.")
        return cls(extractor, utterance, deltas)

    def as_config(self) -> list[str]:
        """The lines of a Kaldi config file for these features."""
        options = {**self.extractor._changed(), **self.utterance._changed()}
        options.pop("threads", None)
        return [f"{flag_name(name)}={flag_value(value)}" for name, value in options.items()]

    def prepare(
        self, key: str, audio: Audio, warp: float | None, remark: Callable[[str, str], None]
    ) -> Request:
        """This and `compute` raise InputError or OptionError for an utterance to be skipped."""
        options, extractor = self.utterance, self.extractor
        if options.min_duration and kaldi_duration(audio) < np.float32(options.min_duration):
            raise InputError(f"The audio lasts {audio.duration:g} s, less than `min_duration`.")
        if options.channel < 0 and count_channels(audio) > 1:
            remark(
                key,
                f"The audio has {count_channels(audio)} channels and no `channel` is set; using 0.",
            )
        if warp is not None:
            extractor = cached_extractor(
                type(extractor), {**extractor._changed(), "vtln_warp": warp}
            )
        samples = pick_channel(audio, max(options.channel, 0)).samples
        return Request(extractor, audio.sample_rate, samples, utterance_seed(extractor.seed, key))

    def compute(self, requests: Iterable[Request]) -> list[Floats]:
        """Neighbours with the same extractor and rate go to the core in one call."""
        results: list[Floats] = []
        for (extractor, rate), alike in itertools.groupby(requests, lambda each: each[:2]):
            _, _, signals, seeds = zip(*alike, strict=True)
            scale = extractor.scale or 1.0
            results += extractor._compute(signals, seeds, rate, scale, extractor.threads)
        return list(map(add_deltas, results)) if self.deltas else results
