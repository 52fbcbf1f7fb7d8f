"""The files of an alignment directory, written as the results come."""

import contextlib
import io
import itertools
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode, in_byte_order
from fastfeat._base.written import RecordedTransaction
from fastfeat.align.lang_form import recordings
from fastfeat.align.lang_form.jobs import JobOutcome, RunSetup
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL
from fastfeat.corpus.runner import Runner
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.writer import write_entry

_MODEL_FILES = (
    *("tree", "final.mdl", "final.occs", "final.mat", "full.mat"),
    *("cmvn_opts", "splice_opts", "delta_opts"),
)
_REPORTS = ("scores.txt", "retried.txt", "failed.txt", "unknown_words.txt")
# Kaldi's next stage would take an earlier run's for this one's.
_READ_BY_KALDI = ("ali.[0-9]*.gz", "trans.[0-9]*", INDEPENDENT_MODEL, *_MODEL_FILES)
_OTHER_FILES = ("num_jobs", "phones.txt", "words.ctm", "phones.ctm", *recordings.RECORDING_CTMS)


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


def _matches(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def begin_transaction(folder: Path) -> RecordedTransaction:
    """`num_jobs` goes first and returns last, to mark a whole set."""
    transaction = RecordedTransaction(folder, "align")
    if not transaction.has_record and all((folder / name).is_file() for name in _REPORTS):
        # Release 0.1.0 kept no record. Its TextGrids are left, as people correct them.
        transaction.adopt(_matches(folder, (*_READ_BY_KALDI, *_REPORTS, *_OTHER_FILES)))
    if transaction.is_ours(folder / "num_jobs"):
        transaction.withdraw(folder / "num_jobs")
    return transaction


def write_problems(transaction: files.Transaction, folder: Path, report: AlignmentReport) -> None:
    unknown = [f"{word} {count}" for word, count in report.unknown_words.items()]
    transaction.write(folder / "failed.txt", files.join_lines(layout.table_lines(report.failed)))
    transaction.write(folder / "unknown_words.txt", files.join_lines(unknown))


class OutputFolder:
    """Takes the jobs' outcomes in order."""

    def __init__(self, folder: Path, transaction: RecordedTransaction, setup: RunSetup) -> None:
        self._folder, self._transaction, self._setup = folder, transaction, setup
        self._growing: dict[str, Path] = {}
        self._waiting = transaction.temporary_for(folder / "tiers")
        self._offsets: dict[str, int] = {}
        self._total = JobOutcome(split=0)

    def _append(self, additions: Mapping[str, bytes]) -> None:
        for name, data in additions.items():
            mode, path = "ab" if name in self._growing else "wb", self._folder / name
            if name not in self._growing:
                self._growing[name] = self._transaction.temporary_for(path)
            with files.blaming(path), open(self._growing[name], mode) as file:
                file.write(data)

    def add(self, outcome: JobOutcome) -> None:
        self._append(outcome.additions)
        if self._setup.fmllr:
            archive = io.BytesIO()
            for speaker, matrix in outcome.transforms.items():
                write_entry(archive, speaker, ENCODERS["matrix"](matrix, False))
            self._append({f"trans.{outcome.split}": archive.getvalue()})
        if outcome.tiers:
            with files.blaming(self._folder), open(self._waiting, "ab") as waiting:
                offsets = itertools.accumulate(
                    map(len, outcome.tiers.values()), initial=waiting.tell()
                )
                self._offsets.update(zip(outcome.tiers, offsets, strict=False))
                waiting.writelines(outcome.tiers.values())
        total = self._total
        total.split = outcome.split
        total.scores.update(outcome.scores)
        total.seconds += outcome.seconds
        total.retried += outcome.retried
        total.failed.update(outcome.failed)
        total.words += outcome.words
        total.unknown_words.update(outcome.unknown_words)

    @property
    def words(self) -> int:
        """In all transcripts so far, known or not."""
        return self._total.words

    def report(self, failed_earlier: IdMap) -> AlignmentReport:
        total = self._total
        failed = failed_earlier | total.failed
        return AlignmentReport(
            scores=total.scores,
            seconds=total.seconds,
            retried=total.retried,
            failed={key: failed[key] for key in in_byte_order(failed)},
            unknown_words=_commonest_first(total.unknown_words),
        )

    def add_recordings(self, tables: Mapping[str, IdMap], nj: int | None) -> None:
        if not self._offsets:
            return
        listed = recordings.list_recordings(tables, self._offsets)
        if self._setup.textgrid:
            folder = files.make_folder(self._folder / "textgrids")
            for at, recording in enumerate(listed):
                path = folder / f"{files.file_name_for(recording.name)}.TextGrid"
                temporary = self._transaction.temporary_for(path)
                self._transaction.move(temporary, path)
                listed[at] = recording._replace(textgrid=temporary)
        jobs = [
            recordings.RecordingJob(self._waiting, self._setup.frame_shift, batch)
            for batch in recordings.batches_of_files(listed)
        ]
        # On this machine, as a cluster's workers need not see the folder.
        finished = Runner(nj, None, None).stream(recordings.finish_recordings, jobs)
        with contextlib.closing(finished):
            for additions in finished:
                self._append(additions if "segments" in tables else {})
        self._waiting.unlink()

    def finish(self, report: AlignmentReport) -> None:
        folder, transaction, setup = self._folder, self._transaction, self._setup
        names = (*_MODEL_FILES, INDEPENDENT_MODEL) if setup.fmllr else _MODEL_FILES
        for path in (
            *(Path(setup.model_dir, n) for n in names),
            Path(setup.lang_dir, "phones.txt"),
        ):
            if path.is_file():
                with files.blaming(path):
                    self._append({path.name: path.read_bytes()})
        self._append({"retried.txt": files.join_lines(report.retried)})
        for name, temporary in self._growing.items():
            with files.blaming(folder / name), open(temporary, "ab") as file:
                os.fsync(file.fileno())
            transaction.move(temporary, folder / name)
        write_problems(transaction, folder, report)
        transaction.write(folder / "num_jobs", f"{self._total.split}\n".encode())
        others = [p for p in _matches(folder, _READ_BY_KALDI) if p.name not in self._growing]
        if strays := [path.name for path in others if transaction.is_foreign(path)]:
            warn(
                f"{folder} also holds {examples(strays)}, which fastfeat did not write. "
                "Remove them, or Kaldi's next stage may take them for this run's."
            )


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], encode(item[0]))))
