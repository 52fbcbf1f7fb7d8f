"""The features that `align_data_dir` works on: those of a data directory, or new ones."""

import contextlib
import math
import os
from pathlib import Path

from fastfeat._base.errors import FastfeatError, FileError, InputError, warn
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.recipe import Recipe, gather_options
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout
from fastfeat.features.extractors import computer_for
from fastfeat.features.options import FrameOptions


class _Default(str):
    """Tells a default from the same text given on purpose."""


USUAL_MFCC_CONFIG: str = _Default("conf/mfcc.conf")


def _recipe(feature_type: str, config: StrPath | None) -> Recipe:
    # The model needs the config's rate, not the audio's.
    rate = {"sample_frequency": FrameOptions.sample_frequency}
    return Recipe.build(feature_type, rate | gather_options(feature_type, config, {}))


def choose_recipe(source: Path, config: StrPath | None) -> Recipe | None:
    """How to compute features, or None to use those that `source` has."""
    if (source / "feats.scp").is_file():
        if not config or isinstance(config, _Default):
            return None
        if not (source / "wav.scp").is_file():
            warn(f"{source} has no wav.scp, so its feats.scp is used, and `mfcc_config` is not.")
            return None
    if config and not os.path.isfile(config):
        raise FileError(
            f"{config} is missing, and the features of {source} are to be made with it. "
            "Pass the config that the model was trained with as `mfcc_config`."
        )
    return _recipe("mfcc", config)


def real_frame_shift(recipe: Recipe) -> float:
    """In milliseconds. It is a whole number of samples: 220, not 220.5, at 22,050 Hz."""
    return round(1000 * computer_for(recipe.extractor).seconds_per_frame, 12)


def stored_frame_shift(folder: Path) -> float:
    """Kaldi's frame_shift file has the shift that was asked for; the saved config has the rate."""
    stated = layout.read_frame_shift(folder)
    for feature_type in ("mfcc", "plp", "fbank"):
        if (config := folder / "conf" / f"{feature_type}.conf").is_file():
            with contextlib.suppress(FastfeatError):  # Then another program made the features.
                recipe = _recipe(feature_type, config)
                if math.isclose(recipe.extractor.frame_shift, stated, rel_tol=1e-5):
                    return real_frame_shift(recipe)
    return stated


def read_transcribed(source: Path, options: SourceOptions) -> Corpus:
    corpus = read_corpus(source, options)
    if corpus.utterances and all(each.text is None for each in corpus.utterances):
        raise InputError(
            f"{source} has audio but no transcripts. Put a .txt or .lab file of the same name "
            "beside each recording; a data directory needs `text`, and a manifest a column of text."
        )
    return corpus
