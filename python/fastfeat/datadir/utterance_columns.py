"""What a data directory says of each utterance, in columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastfeat._base.errors import InputError, examples
from fastfeat.datadir import idfile, layout
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.layout import FILES, IdMap
from fastfeat.datadir.scanning import Ids

_WARP_FILES = ("spk2warp", "utt2warp")
_IN_COLUMNS = ("utt2spk", "wav.scp", "text")
_MADE_FROM_FEATURES = ("feats.scp", "npy.scp", "cmvn.scp", "vad.scp", "utt2dur", "utt2num_frames")
INPUT_FILES = tuple(
    name for name in dict.fromkeys([*_IN_COLUMNS, *FILES]) if name not in _MADE_FROM_FEATURES
)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """The lists have an element for each utterance, in order. None stands for a missing line."""

    keys: list[str]
    speakers: list[str]
    audio: list[str | None]
    texts: list[str | None]
    segments: list[str] | None  # What follows each id, if there is such a file.
    unusable: IdMap  # The cause for each id that has a speaker or audio, but not both.
    remarks: list[str]  # Of the lines of text that match nothing, and those that it lacks.
    others: dict[str, IdMap]  # The further files that were read.

    @property
    def has_warps(self) -> bool:
        return any(name in self.others for name in _WARP_FILES)

    def warp_of(self, key: str, speaker: str) -> float | None:
        for name, owner in zip(_WARP_FILES, (speaker, key), strict=True):
            if name in self.others:
                try:
                    return float(self.others[name][owner])
                except (KeyError, ValueError):
                    raise InputError(f"{name} has no warp factor for {owner}.") from None
        return None


def _read_strictly(path: Path) -> IdFile:
    file = IdFile.read(path)
    if file.conflicts:
        layout.read_table_file(path)  # Raises, with the line.
    return file


def _column(file: IdFile, ids: Ids) -> list[str | None]:
    rows = idfile.rows_of(ids, file.ids)
    found = rows >= 0
    column = np.full(len(ids), None)
    column[found] = np.array(file.take(rows[found]).rests_as_text(), object)
    return column.tolist()


def _shared_text(ids: Ids) -> list[str]:
    """Each run of equal ids is one string."""
    starts = idfile.starts_of_runs(ids)
    names = np.array(as_text(ids[starts]), object)
    shared: list[str] = names[np.cumsum(starts) - 1].tolist()
    return shared


def _text_remarks(text: IdFile, listed: IdFile) -> list[str]:
    remarks = []
    if strays := as_text(text.ids[~listed.has(text.ids)]):
        remarks.append(
            f"Lines of {text.path} that match no utterance ({len(strays)}): {examples(strays)}."
        )
    if without := as_text(listed.ids[~text.has(listed.ids)]):
        remarks.append(f"Utterances that {text.path} lacks ({len(without)}): {examples(without)}.")
    return remarks


def _read(folder: Path, *, with_text: bool, with_speakers: bool, others: Iterable[str]) -> Listing:
    has_segments = (folder / "segments").is_file()
    listed = _read_strictly(folder / ("segments" if has_segments else "wav.scp"))
    ids = speakers = listed.ids
    unusable = {}
    if with_speakers and (folder / "utt2spk").is_file():
        utt2spk = _read_strictly(folder / "utt2spk")
        usable = listed.has(utt2spk.ids)
        ids = utt2spk.ids[usable]
        speakers = utt2spk.second_fields((2,), "two fields, an id and a speaker")[usable]
        unusable = dict.fromkeys(as_text(utt2spk.ids[~usable]), f"It is not in {listed.path.name}.")
        unknown = as_text(listed.ids[~utt2spk.has(listed.ids)])
        unusable |= dict.fromkeys(unknown, "It is not in utt2spk.")
        del utt2spk

    texts: list[str | None] = [None] * len(ids)
    remarks = []
    if with_text and (folder / "text").is_file():
        text = _read_strictly(folder / "text")
        texts, remarks = _column(text, ids), _text_remarks(text, listed)
        del text

    audio, segments = _column(listed, ids), None
    del listed  # Each file goes before the next list is made, which lowers the peak.
    if has_segments:
        segments = [rest or "" for rest in audio]
        recordings = layout.read_table_file(folder / "wav.scp")
        audio = [recordings.get(layout.first_word(rest)) for rest in segments]
    return Listing(
        keys=as_text(ids),
        speakers=_shared_text(speakers),
        audio=audio,
        texts=texts,
        segments=segments,
        unusable=unusable,
        remarks=remarks,
        others=layout.read_files(folder, others),
    )


def read_audio_listing(folder: Path) -> Listing:
    """Only what Kaldi's feature scripts read."""
    layout.require_files(folder, "wav.scp", "utt2spk")
    return _read(folder, with_text=False, with_speakers=True, others=_WARP_FILES)


def read_listing(folder: Path, *, with_speakers: bool = True) -> Listing:
    """All that does not come from features. Without utt2spk, each utterance is its own speaker."""
    others = [name for name in FILES if name not in (*_IN_COLUMNS, *_MADE_FROM_FEATURES)]
    listing = _read(folder, with_text=True, with_speakers=with_speakers, others=others)
    if not layout.never_falls(listing.speakers):
        faults = layout.speaker_order_faults(dict(zip(listing.keys, listing.speakers, strict=True)))
        raise InputError(f"{folder / 'utt2spk'}: {faults[0].message}")
    return listing


def as_files(
    *, audio: IdMap, speakers: IdMap, segments: IdMap | None, texts: IdMap | None
) -> dict[str, IdMap]:
    """Those that are given, by their files' names."""
    tables = {"wav.scp": audio, "utt2spk": speakers, "segments": segments, "text": texts}
    return {name: table for name, table in tables.items() if table is not None}
