"""extract: from a corpus in any layout to a data directory with features, in one step."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base.declared import check_names, one_of, options_of, whole_number
from fastfeat._base.errors import OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat._base.written import RecordedTransaction
from fastfeat.corpus.decode import Access, common_rate
from fastfeat.corpus.perturb import Perturbation
from fastfeat.corpus.recipe import (
    Recipe,
    Stacking,
    gather_options,
    pitch_beside,
    recipe_options,
)
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.report import ExtractionReport, require_most
from fastfeat.corpus.runner import Progress, Runner, job_count
from fastfeat.corpus.sinks import INDEXES
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.steps.data_dir_job import IN_PLACE_JOB, Output, make_data_dir
from fastfeat.datadir import layout
from fastfeat.features.extractors import EXTRACTORS
from fastfeat.features.sinc import MAX_RATE
from fastfeat.io.audio.formats import AUDIO_SUFFIXES
from fastfeat.postprocess.context import MAX_CONTEXT

if TYPE_CHECKING:
    from concurrent.futures import Executor


@public
def extract(
    source: StrPath,
    out: StrPath,
    *,
    feature_type: str = "mfcc",
    config: StrPath | None = None,
    deltas: bool = False,
    format: str = "ark",
    compress: bool = False,
    sample_rate: int | None = None,
    mix_down: bool = False,
    speed: Sequence[float] | float | str | None = None,
    volume: Sequence[float] | str | None = None,
    add_pitch: bool = False,
    stack_count: int = 1,
    stack_step: int = 1,
    global_cmvn: bool = False,
    kaldi_wav_scp: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Make `out` a data directory with features and CMVN statistics.

    `source` is an audio file, a tree of them, a data directory, a manifest, or tar or parquet
    shards. `feature_type` is "mfcc", "fbank", "spectrogram", "plp", "pitch", "vad" or "whisper".
    `options` are that extractor's, which override the Kaldi config file `config`, and those that
    say how to read `source`. `sample_frequency` defaults to the audio's own.

    `sample_rate` resamples all audio to that rate, and `mix_down` averages its channels. `speed`,
    such as (0.9, 1.0, 1.1), makes a copy at each speed. `volume`, such as (0.125, 2), draws a gain
    for each recording from `seed`. `add_pitch` appends three columns, `deltas` the derivatives,
    and `stack_count` and `stack_step` then act as in `stack_frames`.

    With `format="npy"`, each utterance is a file in OUT/npy. `global_cmvn` writes the whole
    corpus's statistics to OUT/global.cmvn. With `kaldi_wav_scp`, wav.scp names commands for audio
    that Kaldi cannot open. The rest is as for `make_mfcc`.
    """
    one_of("format", format, INDEXES)
    reading = options_of(SourceOptions)
    check_names(options, recipe_options(feature_type) | reading)
    how_to_read = SourceOptions.take_from(options)
    options = gather_options(feature_type, config, options)
    if sample_rate is not None:
        options |= _resampling_options(feature_type, sample_rate, options)
    if mix_down and options.get("channel", -1) >= 0:
        raise OptionError("`mix_down` uses all channels and `channel` one. Give only one of them.")
    stacking = Stacking(
        whole_number("stack_count", stack_count, 1, MAX_CONTEXT),
        whole_number("stack_step", stack_step, 1, MAX_CONTEXT),
    )
    perturbation = Perturbation.of(speed, volume, options.get("seed", 0))

    in_place = _is_in_place(Path(source), Path(out))
    corpus = _read(Path(source), how_to_read, in_place, job_count(nj))
    if "sample_frequency" in recipe_options(feature_type) and "sample_frequency" not in options:
        rate = common_rate(corpus.utterances, Access.here())
        options |= {"sample_frequency": rate} if rate else {}
    recipe = Recipe.build(feature_type, options, deltas)
    recipe = recipe._replace(
        mix_down=bool(mix_down),
        pitch=pitch_beside(recipe.extractor) if add_pitch else None,
        stacking=stacking,
        perturbation=_with_sortable_ids(perturbation, corpus),
    )
    output = Output(
        Path(out),
        format,
        compress,
        global_cmvn=global_cmvn,
        kaldi_wav_scp=kaldi_wav_scp,
        in_place=in_place,
        config=config,
    )
    report = make_data_dir(corpus, recipe, output, Runner(nj, executor, progress))
    require_most(report)
    return report


def write_data_dir(
    corpus: Corpus, out: Path, recipe: Recipe, runner: Runner, compress: bool = True
) -> ExtractionReport:
    """`extract` for other jobs. It raises only if no utterance succeeds."""
    return make_data_dir(corpus, recipe, Output(out, compress=compress), runner)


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


def _home_of(source: Path) -> Path:
    return source.parent if source.name in layout.FILES and source.is_file() else source


def _is_in_place(source: Path, out: Path) -> bool:
    """Whether `out` is the input, or holds it under a name that the output has too."""
    home = _home_of(source)
    return home.exists() and out.exists() and home.samefile(out)


def _has_made_up_speakers(folder: Path) -> bool:
    """Whether a run in place wrote its utt2spk for want of one."""
    path = folder / "utt2spk"
    if not RecordedTransaction(folder, IN_PLACE_JOB).is_ours(path):
        return False
    return all(key == speaker for key, speaker in layout.read_table_file(path).items())


def _read(source: Path, options: SourceOptions, in_place: bool, threads: int) -> Corpus:
    """The lists that a run in place left must not hide what has failed or is new."""
    is_from_audio = RecordedTransaction(source, IN_PLACE_JOB).is_ours(source / "wav.scp")
    skip = {"kaldi"} if in_place and is_from_audio else set()
    with_utt2spk = not _has_made_up_speakers(_home_of(source))
    corpus = read_corpus(source, options, skip=skip, threads=threads, with_utt2spk=with_utt2spk)
    if (source / "wav.scp").is_file() and in_place != is_from_audio:
        _warn_of_unlisted(source, corpus)
    return corpus


def _warn_of_unlisted(source: Path, corpus: Corpus) -> None:
    entries = {each.entry for each in corpus.utterances}
    named = {os.path.abspath(word) for entry in entries for word in (entry, *entry.split())}
    audio = (str(path) for path in source.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if unlisted := sorted(path for path in audio if os.path.abspath(path) not in named):
        warn(
            f"{source / 'wav.scp'} is the input, and does not name {examples(unlisted)}. "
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
