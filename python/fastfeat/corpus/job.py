"""Cuts a corpus into shards, runs them and stages the features, for `extract` and Kaldi's steps."""

import functools
import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.declared import changed_options
from fastfeat._base.errors import FileError, InputError, OptionError, examples, warn, with_key
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import encode, file_lines, in_byte_order, key_and_rest
from fastfeat.corpus import shards
from fastfeat.corpus.decode import Access
from fastfeat.corpus.outputs import Logs, Subfolder, retire_archives
from fastfeat.corpus.recipe import TOOL_ONLY, Recipe, Wanted
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.resume import ShardRecord, ShardResult, SortedLines, Task, run_shard
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sinks.features import ArkSink
from fastfeat.datadir import layout

_MOST_WARNINGS_SHOWN = 20
_CUTS_VERSION = 1


@public
@dataclass(frozen=True)
class ExtractionReport:
    """What a run of feature extraction did."""

    done: int
    """The number of utterances that have features."""
    reused: int
    """How many of those an earlier run had computed."""
    seconds: float
    """The length of their audio, in seconds."""
    failed: dict[str, str]
    """The cause, for each utterance that was skipped."""
    failure_file: Path
    """The file that lists the skipped utterances, if there are any."""
    warnings: tuple[str, ...] = ()
    """What was doubtful about audio that was used, such as a file that is cut short."""
    feature_type: str = ""
    dim: int = 0
    """The columns of each matrix."""
    sample_rate: float = 0.0
    """The sample rate at which the features were computed, in Hz."""
    dropped: int = 0
    """How many utterances had features from the last run, and have none now."""


class FeatureJob(NamedTuple):
    """What to compute, and where it goes."""

    recipe: Recipe
    wanted: Wanted
    data: OutputDir
    archives: Subfolder
    prefix: str  # The archives' names start with this.
    logs: Logs
    log_names: tuple[str, str]  # The first lists failures, and the second warnings.
    sink: type[ArkSink] = ArkSink
    most_must_succeed: bool = True
    may_drop: bool = False  # Whether an utterance that fails may lose the features that it had.
    tar_features: Path | None = None  # Features computed while tars were listed wait here.


class Outcome(NamedTuple):
    """A run whose features and index are staged."""

    results: list[ShardResult]
    lines: SortedLines
    report: ExtractionReport
    has_changed: bool

    @property
    def records(self) -> list[ShardRecord]:
        return [result.record for result in self.results]

    @property
    def durations(self) -> dict[str, float]:
        return {k: s for each in self.records for k, s in zip(each.keys, each.seconds, strict=True)}

    @property
    def archive_names(self) -> list[str]:
        return [name for each in self.results for name in each.paths if name.endswith(".ark")]

    def side_files(self, recipe: Recipe) -> dict[str, bytes]:
        return {
            layout.UTT2NUM_FRAMES: encode(self.lines.frames),
            layout.UTT2DUR: encode(self.lines.seconds),
            layout.FRAME_SHIFT: f"{recipe.seconds_per_frame:.9g}\n".encode(),
        }


def compute_features(corpus: Corpus, job: FeatureJob, runner: Runner) -> Outcome:
    """Run the shards and stage the features. Raises if that would replace a better result."""
    for name in TOOL_ONLY:
        if name in changed_options(job.recipe.utterance):
            raise OptionError(f"`{name}` is for the compute-*-feats commands only.")
    job.logs.check()
    job.data.watch(corpus.stamps)
    work = files.absolute(job.archives.out.work)
    sink = job.sink(files.absolute(job.archives.path), work, job.prefix)
    task = Task(job.recipe, sink, job.wanted, Access.here(), job.tar_features)
    total = len(corpus.utterances) * len(job.recipe.perturbation.copies)
    parts = _cut_as_before(corpus.utterances, work / "cuts.json")
    results = runner.run(functools.partial(run_shard, task), parts, _measure, total)

    lines = _merge([each.lines for each in results if each.record.keys])
    index, index_text = job.data.folder / sink.index, encode(lines.locations)
    is_same = files.holds(index, index_text)
    dropped = set() if is_same else _dropped_keys(index, lines)
    report = _report(corpus, job, results, len(dropped))
    has_failed = _has_failed(report) and job.most_must_succeed
    # A run with too many failures still writes its features, so that fix-data-dir can be used.
    # It may replace an earlier result only if that run failed too and no utterance is dropped.
    has_result = any((job.data.folder / name).exists() for name in (layout.FEATS, layout.NPY))
    if has_result and has_failed and (dropped or not job.data.notes.get("has_failed")):
        raise InputError(
            f"{_failure(report)} The earlier features in {job.data.folder} are left as they were. "
            "To go on without those utterances, take them out of the input."
        )
    _require_no_loss(corpus, job, report, dropped)
    if not report.done:
        raise InputError(_failure(report))

    _stage(results, job.archives)
    job.data.write_index(sink.index, index_text)
    job.data.notes = {"options": describe(job), "has_failed": has_failed}
    job.data.notes["bad_rows"] = len(corpus.failed)
    retire_archives(job.data, job.archives, job.prefix)
    job.archives.out.after_commit.append(functools.partial(_clear_work, work, results))
    return Outcome(results, lines, report, has_changed=not is_same)


def _require_no_loss(
    corpus: Corpus, job: FeatureJob, report: ExtractionReport, dropped: set[str]
) -> None:
    """Raise if an utterance would lose its features by failing. It may leave the corpus."""
    if corpus.is_partial and dropped:
        raise InputError(
            f"Part of the input could not be read, so {report.dropped} utterances would lose their "
            f"features. Those in {job.data.folder} are left as they were. {report.failure_file} "
            "has the cause. To go on without that part, take it out of the input."
        )
    # An unreadable row has no id, so it could be that of any utterance that is now missing.
    has_new_bad_rows = len(corpus.failed) > job.data.notes.get("bad_rows", 0)
    lost = in_byte_order(dropped if has_new_bad_rows else dropped & report.failed.keys())
    if lost and not job.may_drop:
        cause = report.failed.get(lost[0]) or next(iter(corpus.failed.values()))
        flag = ", or pass `overwrite`" if job.data.job == "extract" else ""
        raise InputError(
            f"Features would be lost for {examples(lost)}, so those in {job.data.folder} are left "
            f"as they were. {cause} {report.failure_file} lists what fails now. Mend that, or to "
            f"go on without it, take it out of the input{flag}."
        )


def describe(job: FeatureJob) -> dict[str, str]:
    """Return as flags the options that affect the features and differ from the defaults."""
    flags = job.recipe.as_flags() | {"format": job.sink.format}
    if job.wanted.compressed:
        flags["compress"] = "true"
    if not job.recipe.mix_down and job.recipe.utterance.channel < 0:
        flags["mix_down"] = "false"
    return flags


def _cut_as_before(utterances: list[Utterance], path: Path) -> list[list[Utterance]]:
    try:
        stored = json.loads(path.read_bytes())
        earlier = set(stored["starts"]) if stored["version"] == _CUTS_VERSION else set()
    except (OSError, ValueError, KeyError, TypeError):
        earlier = set()
    parts = shards.split(utterances, earlier)
    starts = [part[0].key for part in parts]
    if set(starts) != earlier:
        text = json.dumps({"version": _CUTS_VERSION, "starts": starts})
        files.write_atomically(path, text.encode(), durable=False)
    return parts


def _measure(result: ShardResult) -> tuple[int, float]:
    record = result.record
    return len(record.keys) + len(record.failed), sum(record.seconds)


def _merge(parts: list[SortedLines]) -> SortedLines:
    """Merge the shards' lines by key. If the shards are already in order, they are just joined."""
    joined = SortedLines(*map("".join, zip(SortedLines("", "", "", ""), *parts, strict=True)))
    if all(itertools.starmap(_precedes, itertools.pairwise(parts))):
        return joined
    keys = encode(joined.keys).split(b"\n")[:-1]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    columns = (text.split("\n") for text in joined)
    return SortedLines(*("\n".join(map(lines.__getitem__, order)) + "\n" for lines in columns))


def _precedes(one: SortedLines, other: SortedLines) -> bool:
    last, first = one.keys[:-1].rpartition("\n")[2], other.keys.partition("\n")[0]
    return encode(last) < encode(first)


def _dropped_keys(index: Path, lines: SortedLines) -> set[str]:
    earlier = file_lines(index) if index.is_file() else ()
    return {key_and_rest(line)[0] for _, line in earlier}.difference(lines.keys.split("\n"))


def _report(
    corpus: Corpus, job: FeatureJob, results: list[ShardResult], dropped: int
) -> ExtractionReport:
    """Sum up the shards, write the logs, and issue the first warnings."""
    recipe, records = job.recipe, [result.record for result in results]
    copies = recipe.perturbation.copies
    failed = {c.prefix + key: cause for key, cause in corpus.failed.items() for c in copies}
    remarks: dict[str, list[str]] = {}
    for record in records:
        failed |= record.failed
        for sentence, keys in record.remarks.items():
            remarks.setdefault(sentence, []).extend(keys)
    messages = [f"{examples(keys)}: {sentence}" for sentence, keys in remarks.items()]
    warnings = tuple(dict.fromkeys(messages + [each for r in records for each in r.warnings]))

    contents = (layout.table_lines(failed), warnings)
    failure_file, warning_file = job.logs.write(dict(zip(job.log_names, contents, strict=True)))
    for message in warnings[:_MOST_WARNINGS_SHOWN]:
        warn(message)
    if (more := len(warnings) - _MOST_WARNINGS_SHOWN) > 0:
        warn(f"There are {more} more warnings. {warning_file} lists them all.")
    return ExtractionReport(
        done=sum(len(record.keys) for record in records),
        reused=sum(len(result.record.keys) for result in results if result.reused),
        seconds=sum(sum(record.seconds) for record in records),
        failed={key: failed[key] for key in in_byte_order(failed)},
        failure_file=failure_file,
        warnings=warnings,
        feature_type=recipe.feature_type,
        dim=recipe.dim,
        sample_rate=recipe.extractor.sample_frequency,
        dropped=dropped,
    )


def _has_failed(report: ExtractionReport) -> bool:
    """Apply Kaldi's rule that at most one utterance in twenty may fail."""
    return not report.done or len(report.failed) > (report.done + len(report.failed)) // 20


def _failure(report: ExtractionReport) -> str:
    if not report.failed:
        return "There are no utterances."
    key, cause = next(iter(report.failed.items()))
    return (
        f"Only {report.done} of {report.done + len(report.failed)} utterances succeeded, which is "
        f"under 95%. {report.failure_file} lists the rest; the first is {with_key(key, cause)}"
    )


def require_most(report: ExtractionReport) -> ExtractionReport:
    if _has_failed(report):
        raise InputError(_failure(report))
    return report


def _stage(results: list[ShardResult], archives: Subfolder) -> None:
    for result in results:
        for name, path in result.paths.items():
            if not os.path.exists(path):
                raise FileError(
                    f"A worker wrote {name} under {archives.out.folder}, but it is not there for "
                    "this process. All machines need the same file system at the same path."
                )
            archives.out.add(archives.start + name, path, result.record.files[name])


def _clear_work(work: Path, results: list[ShardResult]) -> None:
    """Remove what earlier runs left, and keep the records of these shards."""
    kept = {f"{each.fingerprint}.record" for each in results}
    kept |= {each.sums.path.name for each in results if each.sums}
    with files.blaming(work):
        for name in os.listdir(work):
            if name.endswith((".record", ".sums", ".staged")) and name not in kept:
                (work / name).unlink(missing_ok=True)
