"""An MFA model's meta.json or meta.yaml: its features, phones and probabilities of silence."""

import dataclasses
import itertools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.align.models.model_features import RESAMPLING, FeatureSettings
from fastfeat.features.extractors import Mfcc, Pitch
from fastfeat.lexicon.compiled import SilenceOdds
from fastfeat.lexicon.phone_set import PhoneSet, make_phone_set

Meta = Mapping[str, Any]

_MAX_META_BYTES = 1 << 22
_WRITTEN_VERSION = "3.0.0"
_LAST_TO_CENTRE_PITCH = "2.0.6"
_VERSIONS_WITH_NOI = re.compile(r"2\.0\.0(b9|b1[01]|rc[1-3])(?!\d)")
_STRESS_OR_TONE = {"ARPA": re.compile("[012]"), "PINYIN": re.compile("[1-5]")}

# For each of our options, MFA's name for it and its value where a model gives none.
_FRAME_KEYS = {
    "sample_frequency": ("sample_frequency", 16000),
    "frame_shift": ("frame_shift", 10),
    "frame_length": ("frame_length", 25),
    "snip_edges": ("snip_edges", True),
}
_MFCC_KEYS = _FRAME_KEYS | {
    "dither": ("dither", 0),
    "preemphasis_coefficient": ("preemphasis_coefficient", 0.97),
    "num_mel_bins": ("num_mel_bins", 23),
    "low_freq": ("low_frequency", 20),
    "high_freq": ("high_frequency", 7800),
    "num_ceps": ("num_coefficients", 13),
    "use_energy": ("use_energy", False),
    "energy_floor": ("energy_floor", 1.0),
    "raw_energy": ("raw_energy", True),
    "cepstral_lifter": ("cepstral_lifter", 22),
}
_PITCH_KEYS = _FRAME_KEYS | {
    "min_f0": ("min_f0", 50),
    "max_f0": ("max_f0", 800),
    "penalty_factor": ("penalty_factor", 0.1),
    "delta_pitch": ("delta_pitch", 0.005),
    "add_pov_feature": ("use_voicing", True),
    "add_normalized_log_pitch": ("normalize_pitch", True),
    "add_delta_pitch": ("use_delta_pitch", False),
}
_SILENCE_KEYS = {
    "between": "silence_probability",
    "initial": "initial_silence_probability",
    "final_silence": "final_silence_correction",
    "final_speech": "final_non_silence_correction",
}


def _load_yaml(data: bytes) -> Any:
    import yaml

    try:
        return yaml.safe_load(data)
    except (yaml.YAMLError, LookupError, AttributeError, TypeError) as error:  # Also bad tags.
        raise ValueError(" ".join(str(error).split())) from None


def parse_meta(contents: Mapping[str, bytes]) -> Meta:
    name = "meta.json" if "meta.json" in contents else "meta.yaml"
    if len(data := contents.get(name, b"{}")) > _MAX_META_BYTES:
        raise InputError(f"{name} is over {_MAX_META_BYTES >> 20} MB, which no model's is.")
    try:
        meta = json.loads(data) if name == "meta.json" else _load_yaml(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    if not isinstance(meta, dict):
        raise InputError(f"{name} does not describe a model.")
    return meta


def _value(meta: Meta, key: str, default: Any, *kinds: type) -> Any:
    if (value := meta.get(key)) is None:
        return default
    if not isinstance(value, kinds):
        raise InputError(f"The metadata's {key} is a {type(value).__name__}, which it cannot be.")
    return value


def _feature_block(meta: Meta) -> Meta:
    """Version 1 has only the words "mfcc+deltas"."""
    block = _value(meta, "features", {}, dict, str)
    return {} if isinstance(block, str) else block


def _version(meta: Meta) -> str:
    return str(_value(meta, "version", "", str, int, float))


def _options(block: Meta, keys: Mapping[str, tuple[str, Any]]) -> dict[str, Any]:
    given = {ours: _value(block, key, default, int, float) for ours, (key, default) in keys.items()}
    return given | RESAMPLING


def features_of(meta: Meta, dim: int) -> FeatureSettings:
    """`dim` is what the model takes, before deltas or splicing."""
    block = _feature_block(meta)
    kind = _value(block, "type", None, str) or _value(block, "feature_type", "mfcc", str)
    if kind != "mfcc":
        raise InputError(f"The model's features are {kind[:20]!r}, but MFA's models use MFCCs.")
    mfcc, pitch = Mfcc(**_options(block, _MFCC_KEYS)), None
    if block.get("use_pitch") or block.get("pitch"):
        options = _options(block, _PITCH_KEYS)
        options["add_raw_log_pitch"] = not options["add_normalized_log_pitch"]
        # Several versions use delta pitch and do not record it. The dimension tells.
        options["add_delta_pitch"] = dim > mfcc.dim + 1 + options["add_pov_feature"]
        pitch = Pitch(process=True, **options)
    # Up to 2.0.6, MFA appended pitch before it took the speaker's mean off. Later versions call
    # themselves 2.0.0 when they run from source, but record whether they use voicing.
    is_early = _version(meta).startswith("2.0.") and "use_voicing" not in block
    subtracts_mean = bool(_value(block, "uses_cmvn", True, int))
    return FeatureSettings(
        mfcc, pitch, subtracts_mean, subtracts_pitch_mean=bool(pitch) and is_early
    )


def says_adapted(meta: Meta) -> bool:
    """Whether it is a SAT model by its own account. Those of version 1 all are."""
    block = _feature_block(meta)
    flagged = block.get("uses_speaker_adaptation") or block.get("fmllr")
    return bool(flagged) or meta.get("version") in ("0.9.0", "1.0.0")


def silence_odds_of(meta: Meta) -> SilenceOdds:
    given = {ours: _value(meta, key, None, int, float) for ours, key in _SILENCE_KEYS.items()}
    odds = SilenceOdds(**{name: value for name, value in given.items() if value is not None})
    if not all(0 <= each < 1e6 for each in odds if each) or max(odds.between, odds.initial) > 1:
        raise InputError("The metadata's probabilities of silence are not from 0 to 1.")
    return odds


def _implied_table(meta: Meta, silence: str, noise: str, count: int) -> dict[str, int]:
    """Of the ways in which MFA has numbered phones, only one gives `count` of them."""
    names = _value(meta, "phones", [], list, set)
    if not all(isinstance(name, str | int) for name in names):
        raise InputError("The metadata's phones are not a list of names.")
    # Beside these two silences, early versions have `sp`, and 2.0.0b9 to rc3 `noi`.
    is_noi = _VERSIONS_WITH_NOI.match(_version(meta))
    third = _value(meta, "other_noise_phone", "noi" if is_noi else "sp", str)
    # The latter also number each phone without its stress or tone, and do not list that.
    listed = bare = set(map(str, names))
    if is_noi and (marks := _STRESS_OR_TONE.get(_value(meta, "phone_set_type", "", str))):
        bare = {marks.sub("", name) for name in listed}
    silence_sets = (silence, noise), (silence, noise, third)
    for way in itertools.product((listed, listed | bare), silence_sets, (True, False)):
        if len(table := make_phone_set(*way).ids) == count:
            return table
    raise InputError(
        f"There is no phones.txt, and the {len(names)} phones in the metadata do not give the "
        f"{count} of final.mdl."
    )


def phones_of(meta: Meta, listed: dict[str, int] | None, modelled: Collection[int]) -> PhoneSet:
    """`listed` is phones.txt, and `modelled` the numbers of the phones in final.mdl."""
    silence = _value(meta, "optional_silence_phone", "sil", str)
    noise = _value(meta, "oov_phone", "spn", str)
    table = _value(meta, "phone_mapping", None, dict) or listed
    table = table or _implied_table(meta, silence, noise, len(modelled))
    if not all(isinstance(name, str) and isinstance(n, int) for name, n in table.items()):
        raise InputError("The metadata's phone_mapping does not map names to numbers.")
    phones = PhoneSet({name: n for name, n in table.items() if n in modelled}, silence, noise)
    if silence not in phones.ids or noise not in phones.in_words:
        raise InputError(f"The model lacks one of the phones {silence} and {noise}.")
    return phones


def _describe_features(features: FeatureSettings) -> dict[str, Any]:
    block: dict[str, Any] = {"type": "mfcc", "uses_cmvn": features.subtracts_mean}
    block |= {"use_pitch": bool(features.pitch), "use_voicing": False}
    for extractor, keys in ((features.pitch, _PITCH_KEYS), (features.mfcc, _MFCC_KEYS)):
        values = dataclasses.asdict(extractor) if extractor else {}
        for ours in values.keys() & keys:
            value = values[ours]
            # MFA's database takes some of them only as whole numbers.
            block[keys[ours][0]] = (
                int(value) if isinstance(value, float) and value % 1 == 0 else value
            )
    if features.subtracts_pitch_mean:  # As its absence tells the version, and it is true then.
        del block["use_voicing"]
    return block


def describe_model(
    phones: PhoneSet, features: FeatureSettings, silence: SilenceOdds, steps: Meta
) -> bytes:
    """A meta.json. `steps` has the flags for what follows the features: splicing and SAT."""
    meta = {
        "version": _LAST_TO_CENTRE_PITCH if features.subtracts_pitch_mean else _WRITTEN_VERSION,
        "architecture": "gmm-hmm",
        "language": "unknown",
        "phone_set_type": "UNKNOWN",
        "phones": sorted(phones.in_words - {phones.silence, phones.noise}),
        "phone_mapping": {"<eps>": 0, **phones.ids},
        "optional_silence_phone": phones.silence,
        "oov_phone": phones.noise,
        "position_dependent_phones": phones.position_dependent,
        "features": dict(sorted({**_describe_features(features), **steps}.items())),
        **{key: getattr(silence, ours) for ours, key in _SILENCE_KEYS.items()},
    }
    return json.dumps(meta, indent=1).encode()
