"""The files of Kaldi's alignment directories, with CTM files and TextGrids."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zlib_ng import gzip_ng

from fastfeat import _core
from fastfeat._base import files
from fastfeat._base.errors import FastfeatError
from fastfeat._base.textfile import encode
from fastfeat.align.job import AlignedBatch, Output
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL
from fastfeat.align.outputs.ctm import CTM_FILES, ctm_lines, recording_ctm
from fastfeat.align.outputs.folder import Piece
from fastfeat.align.outputs.reports import unknown_words_file, word_rows
from fastfeat.align.outputs.tiers import as_textgrid
from fastfeat.align.recordings import AlignedRecording, Recording
from fastfeat.align.results import AlignmentReport
from fastfeat.align.with_lang import LangSetup
from fastfeat.datadir import layout
from fastfeat.io.audio.probe import probe
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.specifiers import parse_location
from fastfeat.io.tables.writer import write_entry

SCORES, FAILED, NUM_JOBS = "scores.txt", "failed.txt", "num_jobs"
_MODEL_FILES = (
    *("tree", "final.mdl", "final.occs", "final.mat", "full.mat"),
    *("cmvn_opts", "splice_opts", "delta_opts"),
)
LOOKED_FOR = ("trans.1", INDEPENDENT_MODEL, *_MODEL_FILES)
"""Kaldi's next stage uses these if they are there, so none may be left from another run."""
_RECORDING_CTMS = ("words_recording.ctm", "phones_recording.ctm")


def is_read_by_kaldi(name: str) -> bool:
    """Such a file is of no use under another name."""
    return name.startswith(("ali.", "trans.")) or name in (*LOOKED_FOR, "phones.txt")


def textgrid_name(recording: Recording) -> str:
    return f"textgrids/{recording.stem}.TextGrid"


def _duration(recording: Recording) -> float:
    """0 if the audio is not at hand. Features are enough to align."""
    if (entry := recording.utterances[0].entry) and parse_location(entry).is_file:
        with contextlib.suppress(FastfeatError):
            return probe(entry).duration
    return 0.0


@dataclass(frozen=True)
class KaldiOutput(Output[Piece]):
    has_transforms: bool
    has_segments: bool
    has_textgrids: bool
    has_confidences: bool

    @property
    def needs_recordings(self) -> bool:
        return self.has_segments or self.has_textgrids or self.has_confidences

    def of_batch(self, batch: AlignedBatch) -> list[Piece]:
        ids, scores = [], batch.totals.scores
        for key, found in batch.utterances.items():
            assert found.transition_ids is not None
            ids.append(_core.id_line(encode(key), found.transition_ids))
        aligned = [(key, batch.utterances[key]) for key in scores]
        words = b"".join([ctm_lines(key, "1", found.words) for key, found in aligned])
        phones = b"".join([ctm_lines(key, "1", found.phones) for key, found in aligned])
        pieces = [
            *map(Piece, CTM_FILES, (words, phones)),
            Piece(
                SCORES, encode("".join([f"{key} {score:.7g}\n" for key, score in scores.items()]))
            ),
            # Members of a gzip file can simply be joined.
            Piece(f"ali.{batch.split}.gz", gzip_ng.compress(b"".join(ids), 2, mtime=0)),
        ]
        if self.has_transforms:
            archive = io.BytesIO()
            for speaker, matrix in batch.transforms.items():
                write_entry(archive, speaker, ENCODERS["matrix"](matrix, False))
            pieces.append(Piece(f"trans.{batch.split}", archive.getvalue()))
        return pieces

    def of_recording(self, aligned: AlignedRecording) -> list[Piece]:
        # Kaldi's scripts round a recording's times to hundredths.
        pieces = recording_ctm(aligned, _RECORDING_CTMS, decimals=2) if self.has_segments else []
        if self.has_textgrids and aligned.turns:
            extras = ["confidence"] if self.has_confidences else []
            grid = as_textgrid(aligned._replace(duration=_duration(aligned.recording)), extras)
            pieces.append(Piece(textgrid_name(aligned.recording), grid.encode(errors="replace")))
        return [*pieces, word_rows(aligned)] if self.has_confidences else pieces


def model_copies(setup: LangSetup) -> Iterator[Piece]:
    names = (*_MODEL_FILES, INDEPENDENT_MODEL) if setup.fmllr else _MODEL_FILES
    for path in (*(Path(setup.model_dir, n) for n in names), Path(setup.lang_dir, "phones.txt")):
        if path.is_file():
            with files.blaming(path):
                data = path.read_bytes()
            yield Piece(path.name, data)


def retried_file(report: AlignmentReport) -> Piece:
    return Piece("retried.txt", files.join_lines(report.retried))


def problem_files(report: AlignmentReport) -> list[Piece]:
    failed = files.join_lines(layout.table_lines(report.failed))
    return [Piece(FAILED, failed), unknown_words_file(report.unknown_words)]
