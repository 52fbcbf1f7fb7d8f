"""The features of a data directory, where Kaldi's make_mfcc.sh and its like put them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.config import flag_name, flag_value
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, file_lines
from fastfeat.corpus.decode import Access
from fastfeat.corpus.pipeline import stage_features
from fastfeat.corpus.publishing.ownership import claim
from fastfeat.corpus.publishing.publish import publish
from fastfeat.corpus.publishing.replacing import warn_of_older
from fastfeat.corpus.recipe import Recipe, Wanted, gather_options
from fastfeat.corpus.report import ExtractionReport, Logs, require_most
from fastfeat.corpus.resuming.shard_record import Task
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sinks.ark import ArkSink
from fastfeat.corpus.sources.kaldi import read_audio_lists
from fastfeat.datadir import layout

if TYPE_CHECKING:
    from concurrent.futures import Executor

_REMEDIES = {
    "cmvn.scp": "Run make-cmvn again.",
    "vad.scp": "Run make-vad again.",
    "global.cmvn": "Make it again with compute-cmvn-stats.",
}


class Config(NamedTuple):
    """A config file with the keywords that override it. DATA/conf/NAME.conf gets a copy."""

    name: str
    path: StrPath | None
    overrides: dict[str, Any]

    def recipe(self) -> Recipe:
        return Recipe.build(self.name, gather_options(self.name, self.path, self.overrides))

    def text(self) -> bytes:
        lines = [line for _, line in file_lines(self.path)] if self.path else []
        given = {name: value for name, value in self.overrides.items() if value is not None}
        return files.join_lines(
            [*lines, *(f"{flag_name(n)}={flag_value(given[n])}" for n in given)]
        )


class Step(NamedTuple):
    """The arguments that Kaldi's scripts for features share."""

    name: str  # As in raw_NAME_train.1.ark.
    data: StrPath
    log_dir: StrPath | None
    feat_dir: StrPath | None
    compress: bool
    write_utt2dur: bool
    write_utt2num_frames: bool


def run_step(step: Step, recipe: Recipe, configs: list[Config], runner: Runner) -> ExtractionReport:
    folder = layout.existing_folder(step.data)
    layout.require_files(folder, "wav.scp", "utt2spk")
    label = f"{step.name}_{files.absolute(folder).name}"
    target = files.absolute(step.feat_dir or folder / "data")
    sink = ArkSink(target, f"raw_{label}", bool(step.compress))
    task = Task(recipe, sink, Wanted(compressed=sink.compresses), Access.here())
    log_dir = Path(step.log_dir or folder / "log")
    logs = Logs(log_dir / f"make_{label}.failed", log_dir / f"make_{label}.warnings")
    with claim(folder, sink.staging) as ledger, files.Transaction() as lists:
        ledger.by_extract = False
        staged = stage_features(read_audio_lists(folder), task, ledger, runner, logs)
        offered, outdated = staged.side_files(), []
        for path, content in _side_files(step, offered, configs).items():
            if not files.holds(path, content):
                files.make_folder(path.parent)
                lists.write(path, content)
                outdated.append(path)
        changed = publish(staged, ledger, folder / "feats.scp", lists, outdated)
    if changed:
        warn_of_older(folder, _REMEDIES)
    if changed and not files.holds(folder / "utt2num_frames", offered["utt2num_frames"]):
        warn_of_older(folder, {"utt2num_frames": "Remove it, or set `write_utt2num_frames`."})
    require_most(staged.report)
    return staged.report


def _side_files(step: Step, offered: dict[str, bytes], configs: list[Config]) -> dict[Path, bytes]:
    wanted = {"utt2dur": step.write_utt2dur, "utt2num_frames": step.write_utt2num_frames}
    contents = {Path(step.data, n): text for n, text in offered.items() if wanted.get(n, True)}
    for config in configs:
        copy = Path(step.data, "conf", f"{config.name}.conf")
        if not (config.path and copy.exists() and copy.samefile(config.path)):
            contents[copy] = config.text()
    return contents


@public
def make_mfcc(
    data: StrPath,
    log_dir: StrPath | None = None,
    feat_dir: StrPath | None = None,
    *,
    mfcc_config: StrPath | None = "conf/mfcc.conf",
    compress: bool = True,
    write_utt2dur: bool = True,
    write_utt2num_frames: bool = True,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Compute the MFCCs of a data directory, as Kaldi's steps/make_mfcc.sh does.

    `options` are `Mfcc`'s, with `channel` and `min_duration`; they override `mfcc_config`,
    which may be None. The work runs on `nj` workers (default: the usable cores), or on
    `executor`, and resumes if it was interrupted. `progress` is called as shards finish.

    Bad utterances are skipped and listed in `log_dir`. If under 95% succeed, the rest is still
    written and InputError is raised.
    """
    step = Step(
        "mfcc",
        data,
        log_dir,
        feat_dir,
        compress=compress,
        write_utt2dur=write_utt2dur,
        write_utt2num_frames=write_utt2num_frames,
    )
    config = Config("mfcc", mfcc_config, options)
    return run_step(step, config.recipe(), [config], Runner(nj, executor, progress))


@public
def make_fbank(
    data: StrPath,
    log_dir: StrPath | None = None,
    feat_dir: StrPath | None = None,
    *,
    fbank_config: StrPath | None = "conf/fbank.conf",
    compress: bool = True,
    write_utt2dur: bool = True,
    write_utt2num_frames: bool = True,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Compute filterbank features, as Kaldi's steps/make_fbank.sh does. See `make_mfcc`."""
    step = Step(
        "fbank",
        data,
        log_dir,
        feat_dir,
        compress=compress,
        write_utt2dur=write_utt2dur,
        write_utt2num_frames=write_utt2num_frames,
    )
    config = Config("fbank", fbank_config, options)
    return run_step(step, config.recipe(), [config], Runner(nj, executor, progress))
