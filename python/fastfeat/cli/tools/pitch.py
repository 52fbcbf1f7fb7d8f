"""Kaldi's three pitch tools."""

from typing import Any

from fastfeat._base.declared import options_of
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import map_table
from fastfeat.corpus.recipe import utterance_seed
from fastfeat.features.extractors import computer_for
from fastfeat.features.pitch_computer import processed
from fastfeat.features.pitch_options import (
    PROCESSING_FLAGS,
    PitchOptions,
    ProcessingOptions,
    TrackerOptions,
)
from fastfeat.features.pitch_plan import as_raw_pitch, processing_plan
from fastfeat.features.plan import Floats
from fastfeat.features.signals import Signal
from fastfeat.io.audio.clip import Audio, count_channels, pick_channel

_RESAMPLING = {
    name: options_of(PitchOptions)[name] for name in ("allow_downsample", "allow_upsample")
}
_TRACKING = options_of(TrackerOptions) | _RESAMPLING


def _track(console: Console, wavs: str, feats: str, options: PitchOptions) -> int:
    computer = computer_for(options)

    def track(key: str, audio: Audio) -> Floats:
        if (channels := count_channels(audio)) > 1:
            console.warn(f"{key}: The audio has {channels} channels; using the first.")
        samples, rate = pick_channel(audio, 0)
        [features] = computer.compute([Signal(samples, rate, utterance_seed(options.seed, key))])
        if not len(features):
            console.warn(f"{key}: The audio is shorter than one frame, so its features are empty.")
        return features

    # Unlike its other feature tools, Kaldi's pitch tools stop at audio of another rate.
    map_table(console, wavs, feats, track, "wav")
    return console.finish()


@tool(_TRACKING)
def compute_kaldi_pitch_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Compute each frame's NCCF and pitch in Hz. For example: scp:wav.scp ark:pitch.ark"""
    return _track(console, wav_rspecifier, feats_wspecifier, PitchOptions(**options))


@tool(PROCESSING_FLAGS)
def process_kaldi_pitch_feats(
    console: Console, feats_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Turn NCCF and pitch into features: by default voicing, normalised log pitch and its slope."""
    seed = options.pop("srand", 0)
    plan = processing_plan(ProcessingOptions(**options))

    def process(key: str, raw: Floats) -> Floats:
        return processed(plan, as_raw_pitch(raw), utterance_seed(seed, key))

    map_table(console, feats_rspecifier, feats_wspecifier, process)
    return console.finish()


@tool(_TRACKING | options_of(ProcessingOptions))
def compute_and_process_kaldi_pitch_feats(
    console: Console, wav_rspecifier: str, feats_wspecifier: str, **options: Any
) -> int:
    """Do compute-kaldi-pitch-feats and process-kaldi-pitch-feats in one step."""
    return _track(console, wav_rspecifier, feats_wspecifier, PitchOptions(process=True, **options))
