"""From a corpus to a whole data directory, with features and CMVN statistics."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import OptionError, warn
from fastfeat._base.textfile import StrPath
from fastfeat._base.written import RecordedTransaction
from fastfeat.corpus.decode import Access
from fastfeat.corpus.pipeline import Staged, stage_features
from fastfeat.corpus.publishing import ownership
from fastfeat.corpus.publishing.publish import publish
from fastfeat.corpus.publishing.replacing import warn_of_older
from fastfeat.corpus.recipe import Recipe, Wanted, config_lines
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.report import ExtractionReport, Logs
from fastfeat.corpus.resuming.shard_record import Task
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sinks import INDEXES
from fastfeat.corpus.sinks import lists as data_files
from fastfeat.corpus.sinks.ark import ArkSink
from fastfeat.corpus.sinks.base import Sink
from fastfeat.corpus.sinks.lists import tables_of
from fastfeat.corpus.sinks.npy import NpySink
from fastfeat.corpus.speaker_sums import over_shards
from fastfeat.corpus.steps.make_cmvn import write_stats
from fastfeat.datadir.layout import FILES
from fastfeat.postprocess.cmvn import Stats

# Their records are apart, since the output of one can be the input of the other.
JOB, IN_PLACE_JOB = "extract", "extract-in-place"

_SINKS: dict[str, tuple[type[Sink], str]] = {"ark": (ArkSink, "data"), "npy": (NpySink, "npy")}
# They describe the features, whoever wrote them, and so go with the old ones.
_ABOUT_FEATURES = (*INDEXES.values(), "cmvn.scp", "utt2dur", "utt2num_frames", "frame_shift")


class Output(NamedTuple):
    """What is to be left, and where."""

    folder: Path
    format: str = "ark"
    compress: bool = False
    global_cmvn: bool = False
    kaldi_wav_scp: bool = False
    in_place: bool = False  # Whether the folder is the input too.
    config: StrPath | None = None  # The user's, which may lie where ours would go.

    def sink(self, feature_type: str) -> Sink:
        home, (kind, subfolder) = files.absolute(self.folder), _SINKS[self.format]
        return kind(home / subfolder, f"raw_{feature_type}_{home.name}", bool(self.compress))


def make_data_dir(
    corpus: Corpus, recipe: Recipe, output: Output, runner: Runner
) -> ExtractionReport:
    """Raises only if no utterance succeeds."""
    sink = output.sink(recipe.feature_type)
    ownership.require_listable(sink.folder)
    folder = files.make_folder(output.folder)
    task = Task(recipe, sink, Wanted(sink.compresses, stats=True, keep_empty=False), Access.here())
    logs = Logs(folder / "log" / "failed.txt", folder / "log" / "extract.warnings")
    job = IN_PLACE_JOB if output.in_place else JOB
    with ownership.claim(folder, sink.staging) as ledger, RecordedTransaction(folder, job) as lists:
        keeps_lists = output.in_place and lists.is_foreign(folder / "wav.scp")
        if keeps_lists and (output.kaldi_wav_scp or not recipe.perturbation.is_none):
            raise OptionError(
                f"`speed`, `volume` and `kaldi_wav_scp` would change {folder / 'wav.scp'}, "
                "which is the input. Choose another folder for the output."
            )
        ledger.by_extract = True
        staged = stage_features(corpus, task, ledger, runner, logs)
        contents = _contents(corpus, staged, output, keeps_lists)
        outdated = _write_lists(contents, lists, output)
        if output.global_cmvn:
            lists.write(folder / "global.cmvn", _global_cmvn(staged))
        changed = publish(staged, ledger, folder / INDEXES[output.format], lists, outdated)
        write_stats(folder, None, _speaker_totals(staged))
        _retire_other_features(folder, sink)
    if changed:
        remedies = {"vad.scp": "Run make-vad again."}
        if not output.global_cmvn:
            remedies["global.cmvn"] = "Remove it, or set `global_cmvn`."
        warn_of_older(folder, remedies)
    if output.in_place and not keeps_lists:
        _warn_of_unwritten(folder, contents)
    if keeps_lists and staged.report.failed:
        warn(f"The lists in {folder} are the input, and keep what failed. fix-data-dir drops it.")
    return staged.report


def _contents(corpus: Corpus, staged: Staged, output: Output, is_whole: bool) -> dict[str, bytes]:
    recipe, listing = staged.task.recipe, staged.listing
    if is_whole:
        tables = tables_of(corpus)
    else:
        keys = listing.keys.split("\n")[:-1]
        tables = data_files.finished_tables(corpus, recipe.perturbation, keys, listing.utt2dur)
    if output.kaldi_wav_scp:
        tables["wav.scp"] = data_files.readable_by_kaldi(corpus, tables["wav.scp"])
    contents = data_files.file_contents(tables) | staged.side_files()
    contents[f"conf/{recipe.feature_type}.conf"] = files.join_lines(recipe.as_config())
    if recipe.pitch:
        contents["conf/pitch.conf"] = files.join_lines(config_lines(recipe.pitch.extractor))
    return contents


def _write_lists(
    contents: dict[str, bytes], lists: RecordedTransaction, output: Output
) -> list[Path]:
    """Returns the files that are about other audio or other features."""
    folder, outdated = output.folder, []
    names = sorted({*FILES, *_ABOUT_FEATURES, *contents} - {INDEXES[output.format]})
    was_released = not lists.has_record and any(_ledgers(folder, only_released=True))
    for name in names:
        path = folder / name
        is_about_features = name in _ABOUT_FEATURES or name.startswith("conf/")
        if output.config and path.exists() and path.samefile(output.config):
            lists.keep(path)
            continue
        if output.in_place and not is_about_features and lists.is_foreign(path):
            continue
        if name in contents:
            files.make_folder(path.parent)
            lists.write(path, contents[name])
            if files.holds(path, contents[name]):
                continue
        if is_about_features or was_released or lists.is_ours(path):
            outdated.append(path)
        elif os.path.lexists(path):
            lists.withdraw(path)  # It backs the file up, and says so.
    return outdated


def _warn_of_unwritten(folder: Path, contents: dict[str, bytes]) -> None:
    """A folder of audio that is its own output may hold a file under the name of a list."""
    for name, content in contents.items():
        if not (name.startswith("conf/") or files.holds(folder / name, content)):
            warn(
                f"{folder / name} is yours and is left as it is, so it may not fit the other "
                "lists. Choose another folder for the output to get them all."
            )


def _speaker_totals(staged: Staged) -> Iterator[tuple[str, Stats]]:
    stored = [result.sums for result in staged.results if result.sums]
    return over_shards([each.speakers for each in stored], (each.load() for each in stored))


def _global_cmvn(staged: Staged) -> bytes:
    """As text, which other toolkits read too, but with every digit: Kaldi's seven lose frames."""
    total: Any = sum(stats for _, stats in _speaker_totals(staged))
    sums, squares = (" ".join(map(repr, row)) for row in total.tolist())
    return f" [\n  {sums} \n  {squares} ]\n".encode()


def _ledgers(folder: Path, only_released: bool = False) -> Iterator[tuple[Path, ownership.Ledger]]:
    """Of the features that `extract` has made inside a folder, each with its staging folder."""
    for _, subfolder in _SINKS.values():
        for staging in (files.absolute(folder) / subfolder / files.STATE).glob("raw_*"):
            ledger = ownership.read_ledger(staging)
            if ledger and ledger.by_extract and (ledger.has_released_records or not only_released):
                yield staging, ledger


def _retire_other_features(folder: Path, sink: Sink) -> None:
    """Those of another type or format, which no index names any more."""
    for staging, ledger in _ledgers(folder):
        archives = staging.parents[1] / staging.name
        if staging == sink.staging or ownership.other_owner(ledger, folder, "feats.scp", archives):
            continue
        if not ownership.borrowers(folder, "feats.scp", archives):
            ownership.retire(staging, ledger)
