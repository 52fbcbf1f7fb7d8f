"""The files of an alignment directory."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode
from fastfeat.align import ctm
from fastfeat.align.aligner import Alignment
from fastfeat.align.jobs import Aligned, Result
from fastfeat.align.textgrid import write_textgrid
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
from fastfeat.io.audio.reading import load_duration
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.specifiers import parse_location
from fastfeat.io.tables.writer import write_entry

_MODEL_FILES = (
    *("tree", "final.mdl", "final.occs", "final.mat", "full.mat"),
    *("cmvn_opts", "splice_opts", "delta_opts"),
)
# An earlier run's, which a later stage would take for this one's.
_LEFTOVERS = (
    *("num_jobs", "ali.*.gz", "trans.[0-9]*", "final.alimdl", "*_recording.ctm"),
    *("textgrids/*.TextGrid", *_MODEL_FILES),
)


@public
@dataclass(frozen=True)
class AlignmentReport:
    """What `align_data_dir` did."""

    scores: dict[str, float]
    """The log probability of each utterance that was aligned."""
    seconds: float
    """The audio in those."""
    retried: list[str]
    """Those that needed the retry beam."""
    failed: dict[str, str]
    """The cause, for each utterance that was not aligned."""
    unknown_words: dict[str, int]
    """How often each word that the lexicon lacks occurs, the commonest first."""


class Outputs:
    """Writes into a transaction. `num_jobs` goes first and returns last, to mark a whole set."""

    def __init__(self, folder: Path, transaction: files.Transaction) -> None:
        self._folder, self._transaction = folder, transaction
        for pattern in _LEFTOVERS:
            for path in folder.glob(pattern):
                transaction.withdraw(path)

    def _write(self, name: str, *buffers: bytes) -> None:
        self._transaction.write(self._folder / name, *buffers)

    def copy_model(self, model: Path, lang: Path, fmllr: bool) -> None:
        names = (*_MODEL_FILES, "final.alimdl") if fmllr else _MODEL_FILES
        for path in (*(model / name for name in names), lang / "phones.txt"):
            if path.is_file():
                with files.blaming(path):
                    self._write(path.name, path.read_bytes())

    def write_report(self, report: AlignmentReport) -> None:
        for name, lines in {
            "scores.txt": [f"{key} {score:.7g}" for key, score in report.scores.items()],
            "retried.txt": report.retried,
            "failed.txt": layout.table_lines(report.failed),
            "unknown_words.txt": [f"{word} {n}" for word, n in report.unknown_words.items()],
        }.items():
            self._write(name, files.join_lines(lines))

    def write_ctms(self, aligned: list[Aligned], places: Mapping[str, ctm.Place]) -> None:
        by_place = sorted(aligned, key=lambda each: places[each.key]) if places else []
        for name in ctm.Lines._fields:
            if order := by_place if name.endswith("_recording") else aligned:
                self._write(f"{name}.ctm", *(encode(getattr(each.ctm, name)) for each in order))

    def write_textgrids(
        self, aligned: list[Aligned], places: Mapping[str, ctm.Place], wav: Table
    ) -> None:
        recordings: dict[str, list[tuple[float, Alignment]]] = {}
        for key, *_, alignment in aligned:
            assert alignment
            name, start = (places[key].recording, places[key].start) if places else (key, 0.0)
            recordings.setdefault(name, []).append((start, alignment))
        folder = files.make_folder(self._folder / "textgrids")
        for name, utterances in recordings.items():
            duration = 0.0
            if name in wav and parse_location(wav[name]).is_file:
                with contextlib.suppress(FastfeatError):  # Features are enough to align.
                    duration = load_duration(wav[name])
            path = folder / f"{files.file_name_for(name)}.TextGrid"
            temporary = self._transaction.temporary_for(path)
            with files.blaming(path):
                write_textgrid(temporary, utterances, duration)
            self._transaction.move(temporary, path)

    def write_archives(self, results: list[Result], splits: int, fmllr: bool) -> None:
        for split in range(1, splits + 1):
            own = [result for result in results if result.split == split]
            self._write(f"ali.{split}.gz", *(result.archive for result in own))
            if fmllr:
                with self._transaction.open(self._folder / f"trans.{split}") as file:
                    for result in own:
                        for speaker, matrix in result.transforms.items():
                            write_entry(file, speaker, ENCODERS["matrix"](matrix, False))
        self._write("num_jobs", f"{splits}\n".encode())
