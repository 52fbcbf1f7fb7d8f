"""Finds one utterance's features, pitch and voice activity."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base import files
from fastfeat._base.errors import InputError, did_you_mean
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.decode import Access, decode
from fastfeat.corpus.sources.kaldi import read_audio_lists
from fastfeat.datadir import layout
from fastfeat.features.extractors import Pitch, Vad, computer_for
from fastfeat.features.pitch_plan import as_raw_pitch
from fastfeat.features.plan import Floats
from fastfeat.features.samples import as_array
from fastfeat.io.audio.clip import pick_channel
from fastfeat.io.tables.entries import read_object
from fastfeat.io.tables.lookup import open_table
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import is_table
from fastfeat.postprocess.matrices import as_matrix


class Track(NamedTuple):
    """A value or a row for each frame."""

    values: Floats
    shift: float  # In seconds.

    @property
    def seconds(self) -> float:
        return len(self.values) * self.shift


def _load_npy(path: StrPath) -> Any:
    with files.blaming(Path(path)):
        try:
            return np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not a readable .npy file: {error}") from None


def _choose(keys: Any, key: str | None, source: object) -> str:
    key = key or next(iter(keys), "")
    if key not in keys:
        raise InputError(f"{source} has no utterance {key}.{did_you_mean(key, keys, quote='')}")
    return key


def find(source: StrPath, key: str | None, kind: str = "matrix") -> tuple[str, Any]:
    """The utterance's id, by default the first, and its values."""
    if isinstance(source, str) and is_table(source):
        if key is None:
            with read_table(source, kind=kind) as entries:
                if first := next(entries, None):
                    return first
        with open_table(source, kind=kind) as table:
            return (key := _choose(table, key, source)), table[key]
    if os.fspath(source).endswith(".npy"):
        return key or Path(source).stem, _load_npy(source)
    folder = layout.existing_folder(source)
    npy = (folder / layout.NPY).is_file()
    index = layout.read_table_file(folder / (layout.NPY if npy else layout.FEATS))
    key = _choose(index, key, folder)
    return key, _load_npy(index[key]) if npy else read_object(index[key], "matrix")


def find_pitch(source: StrPath | ArrayLike, key: str | None, shift: float) -> Track:
    if not isinstance(source, str | os.PathLike):
        return Track(as_raw_pitch(source), shift)
    if os.path.isdir(source):
        return _from_audio(Pitch, Path(source), key)
    return Track(as_raw_pitch(find(source, key)[1]), shift)


def find_vad(source: StrPath | ArrayLike, key: str | None, shift: float) -> Track:
    if not isinstance(source, str | os.PathLike):
        values = source
    elif not os.path.isdir(source):
        _, values = find(source, key, "auto")
    elif (index := Path(source, "vad.scp")).is_file():
        _, values = find(f"scp:{files.absolute(index)}", key, "auto")
    else:
        values, shift = _from_audio(Vad, Path(source), key)
    decisions = as_array(values)
    if decisions.ndim == 0 or decisions.size != len(decisions):
        raise InputError(f"`vad` must have one value a frame, not the shape {decisions.shape}.")
    return Track(as_matrix(decisions.reshape(-1, 1), "`vad`")[:, 0], shift)


def _from_audio(cls: type[Pitch | Vad], folder: Path, key: str | None) -> Track:
    """With default options, from the first channel."""
    utterances = {each.key: each for each in read_audio_lists(folder).utterances}
    key = _choose(utterances, key, folder)
    failed: dict[str, str] = {}
    clips = list(decode([utterances[key]], Access.here(), failed))
    if not clips:
        raise InputError(f"{folder}, utterance {key}: {failed[key]}")
    audio = pick_channel(clips[0].audio, 0)
    extractor = cls(sample_frequency=audio.sample_rate, scale=1)
    return Track(extractor(audio), computer_for(extractor).seconds_per_frame)
