"""What a run of feature extraction tells its caller."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat._base.pickling import public
from fastfeat._base.written import RecordedTransaction
from fastfeat.datadir import layout

_MOST_WARNINGS_SHOWN = 20


@public
@dataclass(frozen=True)
class ExtractionReport:
    """What a run of feature extraction did."""

    done: int
    """The number of utterances that have features."""
    reused: int
    """How many of those an earlier run had computed."""
    seconds: float
    """The audio in them."""
    failed: dict[str, str]
    """The cause, for each utterance that was skipped."""
    failure_file: Path
    """Where those are listed, if there are any."""
    warnings: tuple[str, ...] = ()
    """What was doubtful about audio that was used, such as a file that is cut short."""


class Logs(NamedTuple):
    failures: Path
    warnings: Path


def announce(report: ExtractionReport, logs: Logs, was_released: bool) -> None:
    """List the failures and the warnings in their files, and raise the first warnings.

    Release 0.1.0 kept no record of its list, so `was_released` says that it ran here last.
    """
    lists = {logs.failures: layout.table_lines(report.failed), logs.warnings: report.warnings}
    folder = files.make_folder(logs.failures.parent)
    with RecordedTransaction(folder, logs.warnings.stem) as transaction:
        if was_released:
            transaction.adopt([logs.failures])
        for path, lines in lists.items():
            transaction.withdraw(path)
            if lines:
                transaction.write(path, files.join_lines(line.replace("\n", " ") for line in lines))
    for message in report.warnings[:_MOST_WARNINGS_SHOWN]:
        warn(message)
    if (more := len(report.warnings) - _MOST_WARNINGS_SHOWN) > 0:
        warn(f"There are {more} more warnings. {logs.warnings} lists them all.")


def require_most(report: ExtractionReport) -> None:
    """Kaldi's rule: at most one utterance in twenty may fail."""
    total = report.done + len(report.failed)
    if not total:
        raise InputError("There are no utterances: utt2spk and wav.scp are empty.")
    if len(report.failed) > total // 20:
        key, cause = next(iter(report.failed.items()))
        raise InputError(
            f"Only {report.done} of {total} utterances succeeded, which is under 95%. "
            f"{report.failure_file} lists the rest; the first is {key}: {cause}"
        )
