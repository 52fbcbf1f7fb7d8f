"""The options with which other toolkits compute their features, by name."""

from typing import Any

from fastfeat._base.declared import one_of
from fastfeat._base.errors import OptionError

_ANY_RATE = {"allow_downsample": True, "allow_upsample": True}
# WeNet's recipes and FunASR add dither in training, which stored features should not have.
_COMMON = {"sample_frequency": 16000.0, "dither": 0.0, **_ANY_RATE}
_LHOTSE = _COMMON | {"snip_edges": False, "high_freq": -400.0, "unit_scale": True}

# For each feature type that the toolkit has. The first is its usual one.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "lhotse": {"fbank": _LHOTSE | {"num_mel_bins": 80}, "mfcc": _LHOTSE | {"use_energy": False}},
    "wenet": {"fbank": _COMMON | {"num_mel_bins": 80}},
    "funasr": {"fbank": _COMMON | {"num_mel_bins": 80, "window_type": "hamming"}},
    "whisper": {"whisper": _ANY_RATE},
}


def feature_types(preset: str) -> list[str]:
    one_of("preset", name := str(preset).lower(), PRESETS)
    return list(PRESETS[name])


def preset_options(preset: str, feature_type: str) -> dict[str, Any]:
    if feature_type not in (own := feature_types(preset)):
        raise OptionError(
            f"The `preset` {preset} is for {' and '.join(own)} features, not for {feature_type}."
        )
    return PRESETS[preset.lower()][feature_type]
