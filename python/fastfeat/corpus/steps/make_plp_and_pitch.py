"""A data directory's PLP, or its features with pitch, where Kaldi's scripts put them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastfeat._base.config import read_config
from fastfeat._base.declared import options_of, whole_number
from fastfeat._base.errors import OptionError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.recipe import PastedPitch
from fastfeat.corpus.report import ExtractionReport
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.steps.make_features import Config, Step, run_step
from fastfeat.features.extractors import Extractor, Pitch
from fastfeat.features.pitch_options import MAX_INT32, PROCESSING_FLAGS, TrackerOptions

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The keywords that override both config files, so that the two parts keep the same frames.
_FRAMING = ("sample_frequency", "frame_length", "frame_shift", "snip_edges")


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


def _run_with_pitch(
    step: Step,
    main: Config,
    *,
    pitch_config: StrPath | None,
    processing_config: StrPath | None,
    tolerance: int,
    runner: Runner,
) -> ExtractionReport:
    framing = {name: main.overrides[name] for name in _FRAMING if name in main.overrides}
    tracking = read_config(pitch_config, options_of(TrackerOptions)) if pitch_config else {}
    processing = read_config(processing_config, PROCESSING_FLAGS) if processing_config else {}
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
    pasted = PastedPitch(pitch, whole_number("paste_length_tolerance", tolerance, 0, MAX_INT32))
    configs = [main, Config("pitch", pitch_config, framing)]
    return run_step(step, recipe._replace(pitch=pasted), configs, runner)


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
    step = Step(
        "plp",
        data,
        log_dir,
        feat_dir,
        compress=compress,
        write_utt2dur=write_utt2dur,
        write_utt2num_frames=write_utt2num_frames,
    )
    config = Config("plp", plp_config, options)
    return run_step(step, config.recipe(), [config], Runner(nj, executor, progress))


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
    return _run_with_pitch(
        Step(
            "mfcc_pitch",
            data,
            log_dir,
            feat_dir,
            compress=compress,
            write_utt2dur=write_utt2dur,
            write_utt2num_frames=write_utt2num_frames,
        ),
        Config("mfcc", mfcc_config, options),
        pitch_config=pitch_config,
        processing_config=pitch_postprocess_config,
        tolerance=paste_length_tolerance,
        runner=Runner(nj, executor, progress),
    )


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
    return _run_with_pitch(
        Step(
            "fbank_pitch",
            data,
            log_dir,
            feat_dir,
            compress=compress,
            write_utt2dur=write_utt2dur,
            write_utt2num_frames=write_utt2num_frames,
        ),
        Config("fbank", fbank_config, options),
        pitch_config=pitch_config,
        processing_config=pitch_postprocess_config,
        tolerance=paste_length_tolerance,
        runner=Runner(nj, executor, progress),
    )
