"""A picture of one utterance's features, and perhaps of its alignment, pitch and voicing."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base import files
from fastfeat._base.declared import require
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.align.engine.intervals import Interval
from fastfeat.align.outputs.ctm import read_ctm
from fastfeat.datadir import layout
from fastfeat.plotting.drawing import Scene, draw
from fastfeat.plotting.finding import Track, find, find_pitch, find_vad
from fastfeat.postprocess.matrices import as_matrix


def _tiers(alignment: StrPath, key: str) -> dict[str, list[Interval]]:
    tiers = {name: read_ctm(Path(alignment, f"{name}.ctm"), key) for name in ("words", "phones")}
    if not tiers["phones"]:
        raise InputError(f"{alignment} has no alignment of {key}; its failed.txt may say why.")
    return tiers


@public
def plot(
    features: StrPath | ArrayLike,
    png: StrPath,
    *,
    utterance: str | None = None,
    alignment: StrPath | None = None,
    frame_shift: float | None = None,
    pitch: StrPath | ArrayLike | None = None,
    vad: StrPath | ArrayLike | None = None,
) -> str:
    """Draw an utterance's features into a PNG file, and return its id.

    `features` is a data directory, an rspecifier, a .npy file or a matrix; `utterance` defaults
    to the first. `alignment` is an output folder of `align_data_dir`, whose word and phone
    boundaries are then drawn too. `frame_shift` is in milliseconds. Needs the extra `plot`.

    `pitch`, as NCCF and Hz, and `vad` are drawn over the features. Each is an rspecifier, a .npy
    file or an array, with the features' frame shift; or a data directory, from whose audio it is
    computed unless there is a vad.scp.
    """
    if Path(png).suffix.lower() != ".png":
        raise OptionError(f"The picture's name must end in .png, unlike {png}.")
    key, values = utterance or "", features
    if isinstance(features, str | os.PathLike):
        key, values = find(features, utterance)
        frame_shift = frame_shift or layout.read_frame_shift(Path(features))
    matrix, shift = as_matrix(values), frame_shift or 10.0  # type: ignore[arg-type]
    require(shift > 0, "frame_shift", shift, "positive")
    if not np.isfinite(matrix).any():
        raise InputError(f"The utterance {key} has no frames to draw.")
    scene = Scene(
        title=key,
        features=Track(matrix, shift / 1000),
        tiers=_tiers(alignment, key) if alignment else {},
        pitch=None if pitch is None else find_pitch(pitch, key or None, shift / 1000),
        vad=None if vad is None else find_vad(vad, key or None, shift / 1000),
    )
    figure = draw(scene)
    with files.Transaction(under_lock=False) as transaction, transaction.open(Path(png)) as file:
        figure.savefig(file, format="png")
    return key
