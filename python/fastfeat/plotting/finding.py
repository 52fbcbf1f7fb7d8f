"""Finds one utterance's features, pitch and voice activity."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base import files
from fastfeat._base.errors import InputError, collecting_warnings, did_you_mean
from fastfeat._base.matrices import as_matrix
from fastfeat._base.textfile import StrPath
from fastfeat.align.recordings import list_recordings
from fastfeat.corpus.decode import Access, Excerpt, Failures, map_excerpts
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.kaldi import read_audio_lists
from fastfeat.corpus.sources.settings import ALL_SPLITS, SourceOptions
from fastfeat.datadir import layout
from fastfeat.features.extractors import Fbank, Pitch, Vad, computer_for
from fastfeat.features.pitch_plan import as_raw_pitch
from fastfeat.features.plan import Floats
from fastfeat.features.samples import as_array
from fastfeat.io.audio.clip import pick_channel
from fastfeat.io.audio.segments import parse_segment
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.io.tables.lookup import open_table
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import is_table
from fastfeat.plotting.alignments import names_of


class Track(NamedTuple):
    """A value or a row for each frame."""

    values: Floats
    shift: float  # In seconds.
    start: float = 0.0

    @property
    def seconds(self) -> float:
        return len(self.values) * self.shift

    def cut(self, start: float, end: float) -> "Track":
        first = int(start / self.shift)
        return Track(
            self.values[first : math.ceil(end / self.shift)], self.shift, first * self.shift
        )


class Subject(NamedTuple):
    """What is drawn."""

    key: str
    features: Track
    names: Sequence[str] = ()  # What the results of `align` may call its recording.
    start: float = 0.0  # In that recording.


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


def find(source: StrPath, key: str | None, pipes: bool, kind: str = "matrix") -> tuple[str, Any]:
    """The utterance's id, by default the first, and its values."""
    if isinstance(source, str) and is_table(source):
        if key is None:
            with read_table(source, kind=kind, allow_pipes=pipes or None) as entries:
                if first := next(entries, None):
                    return first
        with open_table(source, kind=kind, allow_pipes=pipes or None) as table:
            return (key := _choose(table, key, source)), table[key]
    if os.fspath(source).endswith(".npy"):
        return key or Path(source).stem, _load_npy(source)
    folder = layout.existing_folder(source)
    npy = (folder / layout.NPY).is_file()
    index = layout.read_table_file(folder / (layout.NPY if npy else layout.FEATS))
    key = _choose(index, key, folder)
    return key, _load_npy(index[key]) if npy else Loader(DECODERS["matrix"], pipes).load(index[key])


def find_features(
    source: StrPath, key: str | None, frame_shift: float | None, pipes: bool
) -> Subject | None:
    """None if the source is audio, or a corpus without features."""
    folder = Path(source)
    is_data_dir = any((folder / index).is_file() for index in (layout.NPY, layout.FEATS))
    if not (is_data_dir or is_table(str(source)) or folder.suffix == ".npy"):
        return None
    key, values = find(source, key, pipes)
    track = Track(as_matrix(values), (frame_shift or layout.read_frame_shift(folder)) / 1000)
    tables = layout.read_files(folder, [layout.WAV, layout.SEGMENTS]) if is_data_dir else {}
    line = tables.get(layout.SEGMENTS, {}).get(key)
    recording, start = parse_segment(line)[:2] if line else (key, 0.0)
    audio = tables.get(layout.WAV, {}).get(recording, "")
    return Subject(key, track, [recording, *names_of(os.path.abspath(audio))], start)


def _spectrogram(excerpt: Excerpt) -> Track:
    """Short frames on the mel scale, which show boundaries and formants alike."""
    rate = min(excerpt.rate, 16_000)
    options: dict[str, Any] = {
        "frame_length": 16,
        "frame_shift": 4,
        "num_mel_bins": 64 if rate > 8000 else 32,
    }
    fbank = Fbank(sample_frequency=rate, allow_downsample=True, snip_edges=False, **options)
    stream = fbank.stream(sample_rate=excerpt.rate, scale=1)
    parts = [stream.accept(piece.samples) for piece in excerpt.mono_pieces()]
    return Track(np.concatenate([*parts, stream.finish()]), computer_for(fbank).seconds_per_frame)


def find_audio(source: StrPath, name: str | None, pipes: bool) -> Subject:
    """A whole recording, by its name, its place in the corpus or the id of an utterance."""
    with collecting_warnings():  # Those are about its transcripts.
        corpus = read_corpus(
            source, SourceOptions(split=ALL_SPLITS, allow_pipes=pipes), for_kaldi=False
        )
    recordings = {
        known: each
        for each in list_recordings(corpus)
        for known in (each.name, each.stem, each.ctm_name, *(u.key for u in each.utterances))
        if each.utterances
    }
    recording, failures = recordings[_choose(recordings, name, source)], Failures()
    first = recording.utterances[0]
    whole = Utterance(first.recording, first.audio, None)
    for _, track in map_excerpts(_spectrogram, [whole], Access.here(), failures):
        names = [recording.stem, recording.ctm_name, *names_of(os.path.abspath(whole.entry))]
        return Subject(whole.key, track, names)
    raise InputError(failures.causes[whole.key])


def find_pitch(source: StrPath | ArrayLike, key: str | None, shift: float, pipes: bool) -> Track:
    if not isinstance(source, str | os.PathLike):
        return Track(as_raw_pitch(source), shift)
    if os.path.isdir(source):
        return _from_audio(Pitch, Path(source), key, pipes)
    return Track(as_raw_pitch(find(source, key, pipes)[1]), shift)


def find_vad(source: StrPath | ArrayLike, key: str | None, shift: float, pipes: bool) -> Track:
    if not isinstance(source, str | os.PathLike):
        values = source
    elif not os.path.isdir(source):
        _, values = find(source, key, pipes, "auto")
    elif (index := Path(source, layout.VAD)).is_file():
        _, values = find(f"scp:{files.absolute(index)}", key, pipes, "auto")
    else:
        values, shift, _ = _from_audio(Vad, Path(source), key, pipes)
    decisions = as_array(values)
    if decisions.ndim == 0 or decisions.size != len(decisions):
        raise InputError(f"`vad` must have one value a frame, not the shape {decisions.shape}.")
    return Track(as_matrix(decisions.reshape(-1, 1), "`vad`")[:, 0], shift)


def _from_audio(cls: type[Pitch | Vad], folder: Path, key: str | None, pipes: bool) -> Track:
    """With default options, from the first channel."""
    utterances = {each.key: each for each in read_audio_lists(folder, allow_pipes=pipes).utterances}
    key = _choose(utterances, key, folder)
    failures = Failures()
    found = list(map_excerpts(Excerpt.read, [utterances[key]], Access.here(), failures, mono=False))
    if not found:
        raise InputError(f"{folder}, utterance {key}: {failures.causes[key]}")
    audio = pick_channel(found[0][1], 0)
    extractor = cls(sample_frequency=audio.sample_rate, scale=1)
    return Track(extractor(audio), computer_for(extractor).seconds_per_frame)
