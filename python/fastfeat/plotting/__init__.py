"""A picture of one utterance's features, and perhaps of its alignment, pitch and voicing."""

import io
import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base import files
from fastfeat._base.declared import require
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.matrices import as_matrix
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.sources.walking import is_audio_name
from fastfeat.plotting.alignments import find_tiers, is_result, source_of
from fastfeat.plotting.drawing import Scene, draw
from fastfeat.plotting.finding import (
    Subject,
    Track,
    find_audio,
    find_features,
    find_pitch,
    find_vad,
)


def _subject(
    features: StrPath | ArrayLike, key: str | None, frame_shift: float | None, pipes: bool
) -> Subject:
    if not isinstance(features, str | os.PathLike):
        return Subject(key or "", Track(as_matrix(features), (frame_shift or 10) / 1000))
    return find_features(features, key, frame_shift, pipes) or find_audio(features, key, pipes)


@public
def plot(
    features: StrPath | ArrayLike,
    png: StrPath,
    *,
    utterance: str | None = None,
    alignment: StrPath | None = None,
    start: float = 0.0,
    end: float | None = None,
    frame_shift: float | None = None,
    pitch: StrPath | ArrayLike | None = None,
    vad: StrPath | ArrayLike | None = None,
    allow_pipes: bool = False,
) -> str:
    """Draw an utterance into a PNG file, and return its id. Needs the extra `plot`.

    Parameters
    ----------
    features : path or matrix
        Features: a data directory, an rspecifier, a .npy file or a matrix. Or an audio file or a
        corpus, whose spectrogram is drawn. Or a file or folder that `align` wrote, which is drawn
        over its audio.
    png : path
        The picture to write.
    utterance : str, optional
        The id of an utterance, or the name of a recording. The default is the first.
    alignment : path, optional
        A file or folder that `align` wrote, in any format.
    start, end : float, optional
        The stretch to draw, in seconds.
    frame_shift : float, optional
        Of features, in milliseconds. The default is the data directory's, or 10.
    pitch, vad : path or array, optional
        NCCF and Hz, and voicing decisions, to draw over the features. Each is an rspecifier, a
        .npy file or an array, with the features' frame shift; or a data directory, from whose
        audio it is computed unless there is a vad.scp.
    allow_pipes : bool
        Run the shell commands that an scp file or a manifest holds.
    """
    if files.require_local(png).suffix.lower() != ".png":
        raise OptionError(f"The picture's name must end in .png, unlike {png}.")
    require(frame_shift is None or frame_shift > 0, "frame_shift", frame_shift, "positive")
    if isinstance(features, str | os.PathLike) and not alignment and is_result(Path(features)):
        alignment = features
        features, name = source_of(Path(features))
        utterance = utterance or (None if is_audio_name(features) else name)
    subject = _subject(features, utterance, frame_shift, allow_pipes)
    key, track = subject.key, subject.features
    if not np.isfinite(track.values).any():
        raise InputError(f"The utterance {key} has no frames to draw.")
    end = track.seconds if end is None else min(end, track.seconds)
    require(0 <= start < end, "start", start, f"from 0 to less than the end, {end:g}")
    scene = Scene(
        title=key,
        features=track,
        tiers=find_tiers(Path(alignment), key, subject.names, subject.start) if alignment else {},
        pitch=None if pitch is None else find_pitch(pitch, key or None, track.shift, allow_pipes),
        vad=None if vad is None else find_vad(vad, key or None, track.shift, allow_pipes),
    )
    figure, picture = draw(scene.cut(start, end)), io.BytesIO()
    figure.savefig(picture, format="png")
    files.write_atomically(Path(png), picture.getvalue())
    return key
