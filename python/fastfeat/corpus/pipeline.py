"""utterance records -> shards -> workers: the middle of every job that makes features."""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.declared import changed_options
from fastfeat._base.errors import OptionError, examples
from fastfeat._base.textfile import encode, in_byte_order
from fastfeat.corpus.publishing.ownership import Ledger, clear_staging
from fastfeat.corpus.recipe import TOOL_ONLY
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.report import ExtractionReport, Logs, announce, require_most
from fastfeat.corpus.resuming.shard_job import ShardResult, SortedLines, run_shard
from fastfeat.corpus.resuming.shard_record import Task
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.shards import cut_into_shards


class Staged(NamedTuple):
    """A run whose shards are all finished, and not yet published."""

    task: Task
    results: list[ShardResult]
    listing: SortedLines
    report: ExtractionReport

    def side_files(self) -> dict[str, bytes]:
        return {
            "utt2num_frames": encode(self.listing.utt2num_frames),
            "utt2dur": encode(self.listing.utt2dur),
            "frame_shift": f"{self.task.recipe.seconds_per_frame:.9g}\n".encode(),
        }


def stage_features(
    corpus: Corpus, task: Task, ledger: Ledger, runner: Runner, logs: Logs
) -> Staged:
    """Call it inside `claim`. Raises InputError if no utterance succeeds."""
    for name in TOOL_ONLY:
        if name in changed_options(task.recipe.utterance):
            raise OptionError(f"`{name}` is for the compute-*-feats commands only.")
    task = task._replace(has_released_records=ledger.has_released_records)
    shards = cut_into_shards(corpus.utterances, ledger.starts)
    ledger.starts = {shard.utterances[0].key: shard.number for shard in shards}
    ledger.save(task.sink.staging)

    total = len(corpus.utterances) * len(task.recipe.perturbation.copies)
    results = runner.run(functools.partial(run_shard, task), shards, _measure, total)

    report = _report(corpus, task, results, logs.failures)
    announce(report, logs, ledger.has_released_records)
    if not report.done:
        records = {path.name for path in task.sink.staging.iterdir()}
        clear_staging(task.sink.staging, records)
        require_most(report)
    return Staged(task, results, _merge([each.listing for each in results if each.done]), report)


def _measure(result: ShardResult) -> tuple[int, float]:
    return result.done + len(result.record.failed), result.seconds


def _report(
    corpus: Corpus, task: Task, results: list[ShardResult], failure_file: Path
) -> ExtractionReport:
    copies = task.recipe.perturbation.copies
    failed = {c.prefix + key: cause for key, cause in corpus.failed.items() for c in copies}
    remarks: dict[str, list[str]] = {}
    warnings = []
    for result in results:
        failed |= result.record.failed
        warnings += result.record.warnings
        for sentence, keys in result.record.remarks.items():
            remarks.setdefault(sentence, []).extend(keys)
    summed_up = [f"{examples(keys)}: {sentence}" for sentence, keys in remarks.items()]
    return ExtractionReport(
        done=sum(result.done for result in results),
        reused=sum(result.done for result in results if result.reused),
        seconds=sum(result.seconds for result in results),
        failed={key: failed[key] for key in in_byte_order(failed)},
        failure_file=failure_file,
        warnings=tuple(dict.fromkeys(summed_up + warnings)),
    )


def _merge(listings: list[SortedLines]) -> SortedLines:
    """Shards mostly follow each other in order, and are then simply joined."""
    joined = SortedLines(*map("".join, zip(*listings, strict=True)))
    if all(itertools.starmap(_precedes, itertools.pairwise(listings))):
        return joined
    keys = encode(joined.keys).split(b"\n")[:-1]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    columns = (text.split("\n") for text in joined)
    return SortedLines(*("\n".join(map(lines.__getitem__, order)) + "\n" for lines in columns))


def _precedes(one: SortedLines, other: SortedLines) -> bool:
    last, first = one.keys[:-1].rpartition("\n")[2], other.keys.partition("\n")[0]
    return encode(last) < encode(first)
