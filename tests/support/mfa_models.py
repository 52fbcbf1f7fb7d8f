"""The tiny Kaldi model and its words, in the forms in which MFA's users have them."""

import dataclasses
import json
import shutil

import numpy as np
from praatio import textgrid

from fastfeat.align.models.model_files import zip_model
from fastfeat.gmm.composer import compose
from fastfeat.gmm.front_end import write_transform
from fastfeat.gmm.model import read_model, write_model
from fastfeat.gmm.parser import parse_file
from support import DATA

TINY = DATA / "tiny"
DICTIONARY = (
    "yes y eh s\nno n ow\nknow n ow\nso s ow\noh ow\nyen y eh n\nyen y ih n\nsin s ih n\n's s\n"
)
FEATURES = {
    "sample_frequency": 8000,
    "num_coefficients": 8,
    "high_frequency": 0,
    "use_energy": True,
}
CEPSTRA = 8


def _changed_model(change):
    model = parse_file(TINY / "model/final.mdl", read_model)
    means, variances = change(model.mixtures.means, model.mixtures.variances)
    mixtures = dataclasses.replace(model.mixtures, means=means, variances=variances)
    return compose(write_model, model._replace(mixtures=mixtures))


def _with_second_deltas(means, variances):
    """MFA's models have them. These tell no phone from another."""
    flat = np.zeros((len(means), CEPSTRA))
    return np.hstack([means, flat]), np.hstack([variances, flat + 100])


def _lda(extra_columns):
    """From seven spliced frames, it makes the features and deltas that the model knows."""
    own = np.eye(CEPSTRA, CEPSTRA + extra_columns)
    weights = np.array([[0, 0, 0, 1, 0, 0, 0], [0, -0.2, -0.1, 0, 0.1, 0.2, 0]])
    return compose(write_transform, np.kron(weights, own))


def model_files(*, lda=True, sat=False, pitch_columns=0, features=(), **meta):
    """With `sat`, final.mdl fits only features that a speaker's transform has moved.

    Its final.alimdl is less sharp, as one that is for all speakers is.
    """
    files = {name: (TINY / "model" / name).read_bytes() for name in ("final.mdl", "tree")}
    files["phones.txt"] = (TINY / "model/phones.txt").read_bytes()
    if lda:
        files["lda.mat"] = _lda(pitch_columns)
    else:
        files["final.mdl"] = _changed_model(_with_second_deltas)
    if sat:
        files["final.alimdl"] = _changed_model(lambda means, variances: (means, 9 * variances))
        files["final.mdl"] = _changed_model(
            lambda means, variances: (40 + 2 * means, 4 * variances)
        )
    described = {"version": "3.0.0", "features": {**FEATURES, **dict(features)}, **meta}
    return files | {"meta.json": json.dumps(described).encode()}


def write_zip(path, files):
    path.write_bytes(zip_model(files, "tiny"))
    return path


def set_up(folder, **model):
    """corpus/, words.dict and model.zip."""
    shutil.copytree(TINY / "audio", folder / "corpus")
    (folder / "words.dict").write_text(DICTIONARY)
    write_zip(folder / "model.zip", model_files(**model))
    return folder


def read_tiers(path):
    """Each tier's labelled intervals, as (start, end, label), read by another implementation."""
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


def labels(intervals):
    return " ".join(label for _, _, label in intervals)
