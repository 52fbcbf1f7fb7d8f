"""A data directory in memory: its files, and each utterance's speaker and recording."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fastfeat._base.errors import InputError, examples, warn
from fastfeat._base.textfile import StrPath, file_lines, key_and_rest
from fastfeat.datadir import idfile, layout, scanning
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.layout import FILES, FileKind, Level
from fastfeat.datadir.scanning import Ids

_EVENLY_SPACED = ("utt2spk", "segments")  # Kaldi's scripts sort and compare these as text.


@dataclass(frozen=True)
class DataDir:
    folder: Path
    files: Mapping[str, IdFile]
    kinds: Mapping[str, FileKind]
    # One element for each utterance, in order. One that segments lacks has the recording b"".
    utterances: Ids
    speakers: Ids
    recordings: Ids

    @classmethod
    def load(cls, path: StrPath, kinds: Mapping[str, FileKind] = FILES) -> "DataDir":
        """Those of the files that exist. It must have utt2spk."""
        folder = layout.existing_folder(path)
        layout.require_files(folder, "utt2spk")
        files = {name: IdFile.read(folder / name) for name in kinds if (folder / name).is_file()}
        for file in files.values():
            if file.conflicts:
                lines = examples(_conflicting_lines(file))
                warn(f"{file.path}: kept the first of conflicting entries for {lines}.")
        return cls.of(folder, files, kinds)

    @classmethod
    def of(
        cls, folder: Path, files: Mapping[str, IdFile], kinds: Mapping[str, FileKind] = FILES
    ) -> "DataDir":
        utterances = recordings = files["utt2spk"].ids
        speakers = files["utt2spk"].second_fields((2,), "two fields")
        if "segments" in files:
            segments = files["segments"]
            named = segments.second_fields((4, 5), "four fields, or five with a channel")
            recordings = np.append(named, b"")[idfile.rows_of(utterances, segments.ids)]
        return cls(folder, files, kinds, utterances, speakers, recordings)

    def __len__(self) -> int:
        return len(self.utterances)

    def take(self, rows: Any) -> "DataDir":
        """Only the utterances at a mask, a slice or rising indexes."""
        return replace(
            self,
            utterances=self.utterances[rows],
            speakers=self.speakers[rows],
            recordings=self.recordings[rows],
        )

    def owners(self, level: Level) -> Ids:
        """Each utterance's own id, its speaker's or its recording's."""
        if level == "utterance":
            return self.utterances
        return self.speakers if level == "speaker" else self.recordings

    def ids_at(self, level: Level) -> Ids:
        owners = self.owners(level)
        return owners if owners is self.utterances else idfile.distinct(owners)

    def file(self, name: str) -> IdFile:
        """Cut down to what belongs to the utterances."""
        return self.files[name].only(self.ids_at(self.kinds[name].level))

    def rows_by_speaker(self) -> list[Any]:
        """The indexes of each speaker's utterances, in the order of the speakers."""
        order = scanning.sorted_order(self.speakers)
        return [order[first:end] for first, end in _runs(self.speakers[order])]

    def _spk2utt_lines(self) -> Iterator[bytes]:
        order = scanning.sorted_order(self.speakers)
        speakers, utterances = self.speakers[order], self.utterances[order]
        for first, end in _runs(speakers):
            yield b" ".join([speakers[first], *utterances[first:end].tolist()]) + b"\n"

    def content(self, name: str) -> bytes:
        if name == "spk2utt":
            return idfile.joined(self._spk2utt_lines())
        return self.file(name).text(evenly_spaced=name in _EVENLY_SPACED)

    def names(self, among: Iterable[str] | None = None) -> list[str]:
        """Of the files that it can give, which always include spk2utt."""
        wanted = self.files if among is None else among
        return [*(name for name in wanted if name in self.files), "spk2utt"]

    def require_speaker_order(self, consequence: str = "") -> None:
        for row in np.flatnonzero(self.speakers[1:] < self.speakers[:-1])[:1]:
            pair = self.take(slice(row, row + 2))
            above, below = as_text(pair.utterances)
            utt2spk = dict(zip((above, below), as_text(pair.speakers), strict=True))
            fault = layout.out_of_order(above, below, utt2spk)
            raise InputError(f"{self.folder / 'utt2spk'}: {fault} {consequence}".rstrip())


def _runs(ids: Ids) -> Iterator[tuple[int, int]]:
    """The first index of each run of equal ids, and that after its last."""
    return pairwise([*np.flatnonzero(idfile.starts_of_runs(ids)).tolist(), len(ids)])


def _conflicting_lines(file: IdFile) -> Iterator[str]:
    firsts: dict[str, str | None] = dict.fromkeys(file.conflicts)
    for number, line in file_lines(file.path):
        key, rest = key_and_rest(line)
        if key not in firsts:
            continue
        if firsts[key] is None:
            firsts[key] = rest
        elif firsts[key] != rest:
            yield f"{key} (line {number})"
