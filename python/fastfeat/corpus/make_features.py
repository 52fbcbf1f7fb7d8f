"""make-mfcc and make-fbank: the features of a data directory, where Kaldi's scripts put them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files
from fastfeat._base.config import flag_name, flag_value
from fastfeat._base.errors import warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, file_lines
from fastfeat.corpus.executors import Progress, Runner
from fastfeat.corpus.extraction import SOURCE_FILES, Extraction, ExtractionReport, claim
from fastfeat.corpus.recipe import Recipe, gather_options
from fastfeat.corpus.shards import Store
from fastfeat.datadir import layout

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _config_copy(config: StrPath | None, overrides: dict[str, Any]) -> bytes:
    lines = [line for _, line in file_lines(config)] if config else []
    lines += [f"{flag_name(n)}={flag_value(v)}" for n, v in overrides.items() if v is not None]
    return files.join_lines(lines)


def _make(
    feature_type: str,
    data: StrPath,
    log_dir: StrPath | None,
    feat_dir: StrPath | None,
    config: StrPath | None,
    options: dict[str, Any],
    compress: bool,
    side_files: dict[str, bool],
    runner: Runner,
) -> ExtractionReport:
    folder = layout.existing_folder(data)
    layout.require_files(folder, "wav.scp", "utt2spk")
    recipe = Recipe.build(feature_type, gather_options(feature_type, config, options))
    name = files.absolute(folder).name
    target = files.absolute(feat_dir or folder / "data")
    store = Store(target, f"raw_{feature_type}_{name}", bool(compress))
    failure_file = Path(log_dir or folder / "log") / f"make_{feature_type}_{name}.failed"
    with claim(folder, store):
        tables = layout.read_files(folder, SOURCE_FILES)
        run = Extraction(tables, recipe, store, failure_file, runner)
        contents = {
            folder / n: text for n, text in run.side_files().items() if side_files.get(n, True)
        }
        saved_config = folder / "conf" / f"{feature_type}.conf"
        if not (config and saved_config.exists() and saved_config.samefile(config)):
            contents[saved_config] = _config_copy(config, options)
        if run.publish(folder / "feats.scp", contents, []) and (folder / "cmvn.scp").exists():
            warn(f"{folder / 'cmvn.scp'} is older than the features. Run make-cmvn again.")
    run.require_most()
    return run.report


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
    which may be None. The work runs on `nj` threads (default: the usable cores), or on
    `executor`, and resumes if it was interrupted. `progress` is called as shards finish.

    Bad utterances are skipped and listed in `log_dir`. If under 95% succeed, the rest is still
    written and InputError is raised.
    """
    side_files = {"utt2dur": write_utt2dur, "utt2num_frames": write_utt2num_frames}
    runner = Runner(nj, executor, progress)
    return _make(
        "mfcc", data, log_dir, feat_dir, mfcc_config, options, compress, side_files, runner
    )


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
    side_files = {"utt2dur": write_utt2dur, "utt2num_frames": write_utt2num_frames}
    runner = Runner(nj, executor, progress)
    return _make(
        "fbank", data, log_dir, feat_dir, fbank_config, options, compress, side_files, runner
    )
