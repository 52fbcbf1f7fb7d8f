"""The features of a data directory, where Kaldi's make_mfcc.sh and its like put them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.config import flag_name, flag_value, read_config
from fastfeat._base.declared import options_of, whole_number
from fastfeat._base.errors import OptionError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, file_lines
from fastfeat.corpus.job import ExtractionReport, FeatureJob, compute_features, require_most
from fastfeat.corpus.outputs import Logs, archive_folder, open_data_dir, warn_of_older
from fastfeat.corpus.recipe import PastedPitch, Recipe, Wanted, gather_options
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sources.kaldi import read_audio_lists
from fastfeat.datadir import layout
from fastfeat.features.extractors import Extractor, Pitch
from fastfeat.features.pitch_options import MAX_INT32, PROCESSING_FLAGS, TrackerOptions

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The keywords that override both config files, so that features and pitch keep the same frames.
_FRAMING = ("sample_frequency", "frame_length", "frame_shift", "snip_edges")
_REMEDIES = {
    layout.CMVN: "Run make-cmvn again.",
    layout.VAD: "Run make-vad again.",
    layout.GLOBAL_CMVN: "Make it again with compute-cmvn-stats.",
}


class _Config(NamedTuple):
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


class _Step(NamedTuple):
    """The arguments that Kaldi's scripts for features share."""

    data: StrPath
    log_dir: StrPath | None
    feat_dir: StrPath | None
    compress: bool
    write_utt2dur: bool
    write_utt2num_frames: bool


class _PitchFiles(NamedTuple):
    config: StrPath | None
    postprocess_config: StrPath | None
    length_tolerance: int


def _make(
    step: _Step, main: _Config, runner: Runner, pitch: _PitchFiles | None = None
) -> ExtractionReport:
    recipe, configs = _with_pitch(main, pitch) if pitch else (main.recipe(), [main])
    kind = "_".join(config.name for config in configs)
    label = f"{kind}_{files.absolute(step.data).name}"
    inputs = [config.path for config in configs if config.path]
    with (
        open_data_dir(step.data, kind, inputs) as out,
        archive_folder(out, step.feat_dir) as target,
    ):
        layout.require_files(out.folder, layout.WAV, layout.UTT2SPK)
        job = FeatureJob(
            recipe,
            Wanted(compressed=bool(step.compress)),
            data=out,
            archives=target,
            prefix=f"raw_{label}",
            logs=Logs(out.folder, step.log_dir, kind),
            log_names=(f"make_{label}.failed", f"make_{label}.warnings"),
            may_drop=out.owner(layout.FEATS) != kind,  # Others' archives stay, with a backup.
        )
        outcome = compute_features(read_audio_lists(out.folder), job, runner)
        contents = outcome.side_files(recipe)
        contents |= {layout.config_name(config.name): config.text() for config in configs}
        wanted = {
            layout.UTT2DUR: step.write_utt2dur,
            layout.UTT2NUM_FRAMES: step.write_utt2num_frames,
        }
        for name, content in contents.items():
            if wanted.get(name, True) and not out.is_input(name):
                out.write(name, content)
        if outcome.has_changed and out.owner(layout.FEATS):
            files.back_up(out.folder / layout.FEATS)  # It may lead to features of another type.
    if outcome.has_changed:
        warn_of_older(out.folder, _REMEDIES)
        if not files.holds(out.folder / layout.UTT2NUM_FRAMES, contents[layout.UTT2NUM_FRAMES]):
            remedy = "Remove it, or set `write_utt2num_frames`."
            warn_of_older(out.folder, {layout.UTT2NUM_FRAMES: remedy})
    return require_most(outcome.report)


def _require_agreement(kind: str, extractor: Extractor, pitch: Pitch) -> None:
    units = {"frame_shift": "ms"}
    if not (extractor.allow_downsample or extractor.allow_upsample):
        units["sample_frequency"] = "Hz"  # No audio could suit both.
    for name, unit in units.items():
        main_value, pitch_value = getattr(extractor, name), getattr(pitch, name)
        if main_value != pitch_value:
            raise OptionError(
                f"`{name}` is {main_value:g} {unit} for {kind}, but {pitch_value:g} for pitch. "
                "Set the same in both config files."
            )


def _with_pitch(main: _Config, given: _PitchFiles) -> tuple[Recipe, list[_Config]]:
    framing = {name: main.overrides[name] for name in _FRAMING if name in main.overrides}
    tracking = read_config(given.config, options_of(TrackerOptions)) if given.config else {}
    processing = (
        read_config(given.postprocess_config, PROCESSING_FLAGS) if given.postprocess_config else {}
    )
    # An utterance has one seed, for its dither and for the noise on its delta pitch.
    if seed := processing.pop("srand", 0):
        main = main._replace(overrides={"seed": seed, **main.overrides})
    recipe = main.recipe()
    extractor = recipe.extractor
    pitch = Pitch(
        process=True,
        allow_downsample=extractor.allow_downsample,
        allow_upsample=extractor.allow_upsample,
        **(tracking | framing | processing),
    )
    _require_agreement(main.name, extractor, pitch)
    tolerance = whole_number("paste_length_tolerance", given.length_tolerance, 0, MAX_INT32)
    configs = [main, _Config("pitch", given.config, framing)]
    return recipe._replace(pitch=PastedPitch(pitch, tolerance)), configs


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

    Bad utterances are skipped and listed in `log_dir`. If under 95% succeed, InputError is
    raised. The rest is then still written, unless there are earlier features, which stay whole.
    """
    step = _Step(data, log_dir, feat_dir, compress, write_utt2dur, write_utt2num_frames)
    return _make(step, _Config("mfcc", mfcc_config, options), Runner(nj, executor, progress))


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
    step = _Step(data, log_dir, feat_dir, compress, write_utt2dur, write_utt2num_frames)
    return _make(step, _Config("fbank", fbank_config, options), Runner(nj, executor, progress))


@public
def make_plp(
    data: StrPath,
    log_dir: StrPath | None = None,
    feat_dir: StrPath | None = None,
    *,
    plp_config: StrPath | None = "conf/plp.conf",
    compress: bool = True,
    write_utt2dur: bool = True,
    write_utt2num_frames: bool = True,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Compute PLP features, as Kaldi's steps/make_plp.sh does. See `make_mfcc`."""
    step = _Step(data, log_dir, feat_dir, compress, write_utt2dur, write_utt2num_frames)
    return _make(step, _Config("plp", plp_config, options), Runner(nj, executor, progress))


@public
def make_mfcc_pitch(
    data: StrPath,
    log_dir: StrPath | None = None,
    feat_dir: StrPath | None = None,
    *,
    mfcc_config: StrPath | None = "conf/mfcc.conf",
    pitch_config: StrPath | None = "conf/pitch.conf",
    pitch_postprocess_config: StrPath | None = None,
    paste_length_tolerance: int = 2,
    compress: bool = True,
    write_utt2dur: bool = True,
    write_utt2num_frames: bool = True,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Compute MFCCs followed by processed pitch, as Kaldi's steps/make_mfcc_pitch.sh does.

    An utterance fails if the two differ in length by more than `paste_length_tolerance` frames.
    Of the `options`, `sample_frequency`, `frame_length`, `frame_shift` and `snip_edges` override
    `pitch_config` too. For the rest, see `make_mfcc`.
    """
    step = _Step(data, log_dir, feat_dir, compress, write_utt2dur, write_utt2num_frames)
    pitch = _PitchFiles(pitch_config, pitch_postprocess_config, paste_length_tolerance)
    return _make(step, _Config("mfcc", mfcc_config, options), Runner(nj, executor, progress), pitch)


@public
def make_fbank_pitch(
    data: StrPath,
    log_dir: StrPath | None = None,
    feat_dir: StrPath | None = None,
    *,
    fbank_config: StrPath | None = "conf/fbank.conf",
    pitch_config: StrPath | None = "conf/pitch.conf",
    pitch_postprocess_config: StrPath | None = None,
    paste_length_tolerance: int = 2,
    compress: bool = True,
    write_utt2dur: bool = True,
    write_utt2num_frames: bool = True,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Compute fbank and pitch, as Kaldi's steps/make_fbank_pitch.sh does. See `make_mfcc_pitch`."""
    step = _Step(data, log_dir, feat_dir, compress, write_utt2dur, write_utt2num_frames)
    pitch = _PitchFiles(pitch_config, pitch_postprocess_config, paste_length_tolerance)
    return _make(
        step, _Config("fbank", fbank_config, options), Runner(nj, executor, progress), pitch
    )
