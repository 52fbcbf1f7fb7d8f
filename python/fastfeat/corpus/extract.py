"""`extract` turns a corpus in any layout into a data directory with features, in one step."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.declared import check_names, one_of, options_of, whole_number
from fastfeat._base.errors import OptionError, examples, warn
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.corpus import overwriting
from fastfeat.corpus.cmvn_vad import encoded_stats, over_shards
from fastfeat.corpus.decode import Access, common_rate
from fastfeat.corpus.job import (
    ExtractionReport,
    FeatureJob,
    Outcome,
    compute_features,
    require_most,
)
from fastfeat.corpus.outputs import Logs, Subfolder, archive_folder, warn_of_older, write_derived
from fastfeat.corpus.perturb import Perturbation
from fastfeat.corpus.recipe import (
    Recipe,
    Stacking,
    Wanted,
    gather_options,
    pitch_beside,
    recipe_options,
)
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.runner import Progress, Runner, job_count
from fastfeat.corpus.sinks.features import ArkSink, NpySink
from fastfeat.corpus.sinks.lhotse import LhotseSink, write_cuts
from fastfeat.corpus.sinks.lists import Lists
from fastfeat.corpus.sources import CorpusInput, read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.tar_cache import TarCache
from fastfeat.datadir import layout
from fastfeat.features import presets
from fastfeat.features.extractors import EXTRACTORS
from fastfeat.features.sinc import MAX_RATE
from fastfeat.io.audio.formats import AUDIO_SUFFIXES
from fastfeat.postprocess.cmvn import Stats
from fastfeat.postprocess.context import MAX_CONTEXT

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SINKS = {sink.format: sink for sink in (ArkSink, NpySink, LhotseSink)}
_NPY_FOLDER = "npy/"


class _Features(NamedTuple):
    """The features that were asked for. They become a `Recipe` once the sample rate is known."""

    feature_type: str
    options: dict[str, Any]
    deltas: bool
    add_pitch: bool
    mix_down: bool
    stacking: Stacking
    perturbation: Perturbation

    @property
    def take_the_audios_rate(self) -> bool:
        return "sample_frequency" in recipe_options(self.feature_type).keys() - self.options.keys()

    def recipe_at(self, rate: int | None) -> Recipe:
        own_rate = {"sample_frequency": rate} if rate and self.take_the_audios_rate else {}
        recipe = Recipe.build(self.feature_type, self.options | own_rate, self.deltas)
        return recipe._replace(
            pitch=pitch_beside(recipe.extractor) if self.add_pitch else None,
            mix_down=self.mix_down,
            stacking=self.stacking,
            perturbation=self.perturbation,
        )


class _Output(NamedTuple):
    """The output folder, and the options that say what is written there."""

    folder: StrPath
    format: str = "ark"
    compress: bool = False
    global_cmvn: bool = False
    kaldi_wav_scp: bool = False
    overwrite: bool = False
    in_place: bool = False  # Whether the folder is the input too.
    config: StrPath | None = None
    most_must_succeed: bool = True

    @property
    def wanted(self) -> Wanted:
        compressed, has_cuts = self.compress and self.format == "ark", self.format == "lhotse"
        return Wanted(compressed, stats=True, keep_empty=False, audio_facts=has_cuts)


@public
def extract(
    source: CorpusInput,
    out: StrPath,
    *,
    feature_type: str | None = None,
    preset: str | None = None,
    config: StrPath | None = None,
    deltas: bool = False,
    format: str = "ark",
    compress: bool = False,
    sample_rate: int | None = None,
    mix_down: bool | None = None,
    speed: Sequence[float] | float | str | None = None,
    volume: Sequence[float] | str | None = None,
    add_pitch: bool = False,
    stack_count: int = 1,
    stack_step: int = 1,
    global_cmvn: bool = False,
    kaldi_wav_scp: bool = False,
    overwrite: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Make `out` a data directory with features and CMVN statistics.

    Bad utterances are skipped, and listed in OUT/log. If under 95% succeed, InputError is raised,
    and earlier features stay as they were. So it is if one fails that had features. A run that
    was interrupted resumes.

    Parameters
    ----------
    source : path, URL, or list of them
        An audio file, a tree of them, a data directory, a manifest, or tar or parquet shards.
    out : path
        A local folder.
    feature_type : str, optional
        "mfcc", "fbank", "spectrogram", "plp", "pitch", "vad" or "whisper". Default: the preset's,
        or "mfcc".
    preset : str, optional
        Start from the options of "lhotse", "wenet", "funasr" or "whisper".
    config : path, optional
        A Kaldi config file of feature options, which override the preset's.
    deltas, add_pitch : bool
        Append the derivatives, or three columns of pitch.
    format : str
        "ark"; "npy" for a file an utterance in OUT/npy; or "lhotse" for such files and
        OUT/cuts.jsonl.gz, with lhotse's preset unless another is given.
    compress : bool
        Compress the archives, as Kaldi's scripts do.
    sample_rate : int, optional
        Resample all audio to this rate. Default: the audio's own, or the preset's.
    mix_down : bool, optional
        Mix the channels. Default: true, unless `channel` is given.
    speed : sequence of float, optional
        Make a copy at each speed, such as (0.9, 1.0, 1.1).
    volume : pair of float, optional
        Draw a gain for each recording from this range, by `seed`.
    stack_count, stack_step : int
        As in `stack_frames`. They act last.
    global_cmvn : bool
        Write the whole corpus's statistics to OUT/global.cmvn.
    kaldi_wav_scp : bool
        In wav.scp, name commands for audio that Kaldi cannot open.
    overwrite : bool
        Replace the features of other options or of another corpus, drop those of utterances that
        fail now, and move a file that is in the way to .backup.
    nj, executor, progress
        As for `make_mfcc`.
    **options
        The extractor's, which override `config`, and those that say how to read `source`.
    """
    one_of("format", format, _SINKS)
    files.require_local(out)
    if format == "lhotse" and feature_type in (None, *presets.feature_types("lhotse")):
        preset = preset or "lhotse"
    feature_type = feature_type or (presets.feature_types(preset)[0] if preset else "mfcc")
    check_names(options, recipe_options(feature_type) | options_of(SourceOptions))
    how_to_read = SourceOptions.take_from(options)
    options = _feature_options(feature_type, preset, config, sample_rate, options)
    has_channel = options.get("channel", -1) >= 0
    if mix_down and has_channel:
        raise OptionError("`mix_down` uses all channels and `channel` one. Give only one of them.")
    if format == "lhotse" and options.get("pad_to"):
        raise OptionError("`pad_to` does not go with lhotse's cuts, which lhotse pads itself.")
    features = _Features(
        feature_type,
        options,
        deltas=deltas,
        add_pitch=add_pitch,
        mix_down=not has_channel if mix_down is None else bool(mix_down),
        stacking=Stacking(
            whole_number("stack_count", stack_count, 1, MAX_CONTEXT),
            whole_number("stack_step", stack_step, 1, MAX_CONTEXT),
        ),
        perturbation=Perturbation.of(speed, volume, options.get("seed", 0)),
    )
    output = _Output(
        out,
        format,
        compress=bool(compress),
        global_cmvn=global_cmvn,
        kaldi_wav_scp=kaldi_wav_scp,
        overwrite=overwrite,
        in_place=_is_in_place(source, Path(out)),
        config=config,
    )
    return _extract(source, how_to_read, features, output, Runner(nj, executor, progress))


def _extract(
    source: CorpusInput,
    how_to_read: SourceOptions,
    features: _Features,
    output: _Output,
    runner: Runner,
) -> ExtractionReport:
    tars = TarCache(output.folder, features.recipe_at, output.wanted, runner)
    corpus = read_corpus(source, how_to_read, threads=job_count(runner.nj), scan_tars=tars.scan)
    if output.in_place and corpus.layout == "kaldi":
        _warn_of_unlisted(Path(output.folder), corpus)
    rate = tars.rate
    if features.take_the_audios_rate and not rate:
        rate = common_rate(corpus.utterances, Access.here())
    perturbation = _with_sortable_ids(features.perturbation, corpus)
    recipe = features.recipe_at(rate)._replace(perturbation=perturbation)
    report = _make_data_dir(corpus, recipe, output, runner, tars)
    return require_most(report)


def _fixed_recipe(recipe: Recipe, rate: int | None) -> Recipe:
    return recipe


def tar_cache_for(out: Path, recipe: Recipe, runner: Runner) -> TarCache:
    """Make a cache in `out` whose features `write_data_dir` can use."""
    wanted = _Output(out, compress=True).wanted
    return TarCache(out, functools.partial(_fixed_recipe, recipe), wanted, runner)


def write_data_dir(
    corpus: Corpus, out: Path, recipe: Recipe, runner: Runner, tars: TarCache, *, overwrite: bool
) -> ExtractionReport:
    """Do the work of `extract` for another job. This raises only if no utterance succeeds."""
    output = _Output(out, compress=True, overwrite=overwrite, most_must_succeed=False)
    return _make_data_dir(corpus, recipe, output, runner, tars)


def _make_data_dir(
    corpus: Corpus,
    recipe: Recipe,
    output: _Output,
    runner: Runner,
    tars: TarCache,
) -> ExtractionReport:
    sink, inputs = _SINKS[output.format], filter(None, [*corpus.inputs, output.config])
    out = OutputDir(output.folder, "extract", inputs=inputs, overwrite=output.overwrite)
    with out, archive_folder(out) as archives:
        new_lists = Lists(out, recipe, in_place=output.in_place, for_kaldi=output.kaldi_wav_scp)
        job = FeatureJob(
            recipe,
            output.wanted,
            data=out,
            archives=Subfolder(out, _NPY_FOLDER) if sink is LhotseSink else archives,
            prefix=f"raw_{recipe.feature_type}_{files.absolute(out.folder).name}",
            logs=Logs(out.folder, None, "extract"),
            log_names=("failed.txt", "extract.warnings"),
            sink=sink,
            most_must_succeed=output.most_must_succeed,
            may_drop=output.overwrite,
            tar_features=tars.folder,
        )
        overwriting.check_earlier_features(corpus, job)
        outcome = compute_features(corpus, job, runner)

        new_lists.write(corpus, outcome.durations, outcome.side_files(recipe))
        stats = encoded_stats(_speaker_totals(outcome))
        write_derived(out, archives, layout.CMVN, stats, outcome.archive_names)
        if sink is NpySink:
            _name_by_id(out, outcome)
        if sink is LhotseSink:
            write_cuts(out, job.archives.path, corpus, recipe, outcome.records)
        if output.global_cmvn:
            out.write(layout.GLOBAL_CMVN, _global_cmvn(outcome))
    tars.clear()
    if new_lists.are_the_input and outcome.report.failed:
        warn(f"{out.folder} is the input, so its lists keep what failed. Run fix-data-dir.")
    if outcome.has_changed:
        remedies = {layout.VAD: "Run make-vad again."}
        if not output.global_cmvn:
            remedies[layout.GLOBAL_CMVN] = "Remove it, or set `global_cmvn`."
        warn_of_older(out.folder, remedies)
    return outcome.report


def _name_by_id(out: OutputDir, outcome: Outcome) -> None:
    """Give each utterance's file a second name, npy/ID.npy.

    That name always leads to the newest features, so the index does not use it.
    """
    for result in outcome.results:
        for key, (name, content) in zip(
            result.record.keys, result.record.files.items(), strict=True
        ):
            out.add_copy(
                f"{_NPY_FOLDER}{files.file_name_for(key)}.npy", result.paths[name], content
            )


def _speaker_totals(outcome: Outcome) -> Iterator[tuple[str, Stats]]:
    stored = [result.sums for result in outcome.results if result.sums]
    return over_shards([each.speakers for each in stored], (each.load() for each in stored))


def _global_cmvn(outcome: Outcome) -> bytes:
    """Format the whole corpus's statistics as a text matrix, which other toolkits read too.

    Every digit is kept, since Kaldi's seven would round a large count of frames.
    """
    total: Any = sum(stats for _, stats in _speaker_totals(outcome))
    sums, squares = (" ".join(map(repr, row)) for row in total.tolist())
    return f" [\n  {sums} \n  {squares} ]\n".encode()


def _feature_options(
    feature_type: str,
    preset: str | None,
    config: StrPath | None,
    sample_rate: int | None,
    keywords: dict[str, Any],
) -> dict[str, Any]:
    """Merge the options. Keywords override the config file, which overrides the preset."""
    options = gather_options(feature_type, config, keywords)
    if sample_rate is not None:
        options |= _resampling_options(feature_type, sample_rate, options)
    if not (preset := options.pop("preset", None) or preset):
        return options
    defaults = presets.preset_options(preset, feature_type)
    if options.get("scale") and "unit_scale" in defaults:
        # Both options scale the samples, so the preset's must not apply on top of the user's.
        options.setdefault("unit_scale", False)
    return defaults | options


def _resampling_options(feature_type: str, rate: int, given: dict[str, Any]) -> dict[str, Any]:
    rate = whole_number("sample_rate", rate, 1, MAX_RATE)
    options: dict[str, Any] = {"allow_downsample": True, "allow_upsample": True}
    if "sample_frequency" in recipe_options(feature_type):
        options["sample_frequency"], wanted = rate, given.get("sample_frequency", rate)
    else:
        wanted = EXTRACTORS[feature_type].sample_frequency
    if wanted != rate:
        raise OptionError(f"`sample_rate` is {rate}, but these features are for {wanted:g} Hz.")
    return options


def _is_in_place(source: CorpusInput, out: Path) -> bool:
    """Whether `out` is the input, or holds it under a name that the output has too."""
    if not isinstance(source, str | os.PathLike):
        return False
    home = Path(source)
    home = home.parent if home.name in layout.FILES and os.path.isfile(home) else home
    return os.path.exists(home) and out.exists() and home.samefile(out)


def _warn_of_unlisted(source: Path, corpus: Corpus) -> None:
    entries = {each.entry for each in corpus.utterances}
    named = {os.path.abspath(word) for entry in entries for word in (entry, *entry.split())}
    audio = (str(path) for path in source.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if unlisted := sorted(path for path in audio if os.path.abspath(path) not in named):
        warn(
            f"{source / layout.WAV} is the input, and does not name {examples(unlisted)}. "
            "Remove it to read the folder's audio instead."
        )


def _with_sortable_ids(perturbation: Perturbation, corpus: Corpus) -> Perturbation:
    """The copies at speed 1 get a prefix too, if their own ids would clash with the others'."""
    prefixes = [copy.prefix for copy in perturbation.copies]
    if len(prefixes) == 1 or all(prefixes):
        return perturbation
    utt2spk = {
        p + each.key: p + each.speaker_or_key for p in prefixes for each in corpus.utterances
    }
    is_unique = len(utt2spk) == len(prefixes) * len(corpus.utterances)
    if is_unique and not layout.speaker_order_faults(utt2spk):
        return perturbation
    warn("The ids would not sort as Kaldi needs, so those at speed 1 start with sp1.0-.")
    return perturbation.with_every_prefix()
