"""compute-mfcc-feats, compute-fbank-feats, compute-plp-feats and compute-spectrogram-feats."""

from typing import Any

import numpy as np

from fastfeat._base.errors import InputError, OptionError
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import SkipError, by_utterance, map_table, side_table
from fastfeat.corpus.recipe import Recipe, kaldi_duration, recipe_options
from fastfeat.features.kaldi_plans import framing, mel_filters
from fastfeat.features.options import MelOptions
from fastfeat.io.audio.clip import Audio
from fastfeat.io.objects.kinds import ENCODERS, Encoder, htk_encoder
from fastfeat.io.tables.specifiers import parse_rspecifier

_HTK_MFCC, _HTK_FBANK, _HTK_PLP, _HTK_ENERGY, _HTK_C0 = 0o6, 0o7, 0o13, 0o100, 0o20000


def _encoder(feature_type: str, recipe: Recipe) -> Encoder:
    if recipe.utterance.output_format == "kaldi":
        return ENCODERS["matrix"]
    if feature_type == "plp":  # Kaldi's header claims C0 even where the energy replaces it.
        return htk_encoder(_HTK_PLP | _HTK_C0, 10)
    kind = _HTK_MFCC if feature_type == "mfcc" else _HTK_FBANK
    kind |= _HTK_ENERGY if getattr(recipe.extractor, "use_energy", False) else _HTK_C0
    # Only the spectrogram's header gives the true frame shift in Kaldi.
    return htk_encoder(kind, recipe.extractor.frame_shift if feature_type == "spectrogram" else 10)


def _print_filters(console: Console, recipe: Recipe) -> None:
    options = recipe.extractor
    assert isinstance(options, MelOptions)  # No other feature type has the flag.
    for number, weights in enumerate(mel_filters(options, framing(options)["fft_size"])):
        used = " ".join(f"{weight:.7g}" for weight in np.trim_zeros(weights))
        console.log(f"Filter {number} starts at bin {(weights != 0).argmax()}: [ {used} ]")


def _compute(
    console: Console, feature_type: str, wavs: str, feats: str, options: dict[str, Any]
) -> int:
    recipe = Recipe.build(feature_type, options)
    flags, warps = recipe.utterance, None
    if flags.debug_mel:
        _print_filters(console, recipe)
    if flags.vtln_map:
        parse_rspecifier(flags.vtln_map)
        warps = by_utterance(flags.vtln_map, flags.utt2spk, "float", "warp factor")

    def remark(key: str, text: str) -> None:
        console.warn(f"{key}: {text}")

    with side_table(flags.write_utt2dur, "double", wavs) as write_duration:

        def compute(key: str, audio: Audio) -> Any:
            warp = warps(key) if warps else None
            try:
                request = recipe.prepare(key, audio, warp, remark)
                [features] = recipe.compute([request])
            except (InputError, OptionError) as error:
                raise SkipError(error) from None
            write_duration(key, kaldi_duration(audio))
            return features

        map_table(console, wavs, feats, compute, "wav", _encoder(feature_type, recipe))
    return console.finish()


@tool(recipe_options("mfcc"))
def compute_mfcc_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Compute MFCC features. For example: scp:wav.scp ark,scp:feats.ark,feats.scp"""
    return _compute(console, "mfcc", wav_rspecifier, feats_wspecifier, options)


@tool(recipe_options("fbank"))
def compute_fbank_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Compute mel filterbank features. For example: scp:wav.scp ark,scp:feats.ark,feats.scp"""
    return _compute(console, "fbank", wav_rspecifier, feats_wspecifier, options)


@tool(recipe_options("plp"))
def compute_plp_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Compute PLP features. For example: scp:wav.scp ark,scp:feats.ark,feats.scp"""
    return _compute(console, "plp", wav_rspecifier, feats_wspecifier, options)


@tool(recipe_options("spectrogram"))
def compute_spectrogram_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Compute log power spectra. For example: scp:wav.scp ark:feats.ark"""
    return _compute(console, "spectrogram", wav_rspecifier, feats_wspecifier, options)
