"""align: a whole data directory, from audio or features to Kaldi's alignments and CTM files."""

import contextlib
import os
import string
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files
from fastfeat._base.declared import check_names, one_of, options_of, whole_number
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.lang_form import feature_step, inputs, jobs
from fastfeat.align.lang_form.inputs import FeatureDir
from fastfeat.align.lang_form.jobs import RunSetup
from fastfeat.align.lang_form.outputs import (
    AlignmentReport,
    OutputFolder,
    begin_transaction,
    write_problems,
)
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL
from fastfeat.corpus.recipe import Recipe
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.runner import Progress, Runner, job_count
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir.layout import IdMap
from fastfeat.datadir.split import split_speakers
from fastfeat.gmm.fmllr import UPDATE_TYPES
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.streams import pipes_allowed
from fastfeat.io.tables.entries import archive_entries
from fastfeat.lexicon.lang import Lang
from fastfeat.postprocess.matrices import Floats

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SECOND_PASS = 3  # The last stage of align_fmllr.sh.


@public
def align_data_dir(
    data: StrPath,
    lang_dir: StrPath,
    model_dir: StrPath,
    out: StrPath,
    *,
    fmllr: bool = False,
    fmllr_update_type: str = "full",
    stage: int = 0,
    textgrid: bool = False,
    mfcc_config: StrPath | None = feature_step.USUAL_MFCC_CONFIG,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> AlignmentReport:
    """Align a data directory, as Kaldi's steps/align_si.sh or, with `fmllr`, align_fmllr.sh does.

    `out` gets Kaldi's files, words.ctm and phones.ctm, a report, and with `textgrid` a TextGrid
    for each recording. If `data` has no feats.scp, or `mfcc_config` is given, MFCCs are computed
    into OUT/data; `data` may then be anything that `extract` takes, if it has transcripts.

    `fmllr_update_type` is "full", "diag", "offset" or "none". With `stage=3`, the transforms
    in `out` are used, not estimated. `options` are `Aligner`'s, and `extract`'s for reading a
    corpus. The rest is as for `make_mfcc`.
    """
    source, folder, runner = Path(data), Path(out), Runner(nj, executor, progress)
    one_of("fmllr_update_type", fmllr_update_type, UPDATE_TYPES)
    whole_number("stage", stage, -(1 << 31), _SECOND_PASS)
    check_names(options, {**options_of(SearchOptions), **options_of(SourceOptions)})
    reading = {name: options.pop(name) for name in options_of(SourceOptions) if name in options}
    recipe = feature_step.choose_recipe(source, mfcc_config)
    shift = (
        feature_step.real_frame_shift(recipe) if recipe else feature_step.stored_frame_shift(source)
    )
    setup = RunSetup(
        model_dir=os.path.abspath(model_dir),
        lang_dir=os.path.abspath(lang_dir),
        options=SearchOptions(**options),
        frame_shift=shift,
        fmllr=fmllr,
        update_type=fmllr_update_type,
        textgrid=textgrid,
        cwd=os.getcwd(),
        allow_pipes=pipes_allowed(),
        run_id=os.urandom(8),
    )
    try:
        acoustics = jobs.load_models(setup).aligner.acoustics
        corpus = feature_step.read_transcribed(source, SourceOptions(**reading)) if recipe else None
        _check_folders(source, Path(model_dir), files.make_folder(folder), bool(recipe))
        _advise_on_adaptation(setup)
        with files.locked(folder):
            failed: IdMap = {}
            if recipe and corpus:
                failed = _extract(corpus, recipe, folder, runner)
            prepared = inputs.read_feature_dir(folder / "data" if recipe else source, failed)
            if not recipe:
                _warn_of_unused_features(prepared, folder / "data")
            inputs.check_features(prepared, acoustics)
            if acoustics.front_end.normalisation:
                inputs.add_cmvn_stats(prepared, nj)
            if fmllr and stage == _SECOND_PASS:
                _add_stored_transforms(prepared, folder, acoustics.gmm.mixtures.dim)
            return _align(prepared, setup, folder, runner)
    finally:
        jobs.load_models.cache_clear()


def _check_folders(source: Path, model: Path, out: Path, makes_features: bool) -> None:
    if out.samefile(model) or (makes_features and (out / "data").resolve() == source.resolve()):
        raise OptionError(f"Writing to {out} would replace the inputs. Choose another folder.")


def _advise_on_adaptation(setup: RunSetup) -> None:
    if not setup.fmllr and Path(setup.model_dir, INDEPENDENT_MODEL).is_file():
        warn(
            f"The model in {setup.model_dir} was trained on features adapted to each speaker, so "
            "utterances may fail or be aligned badly without that. Set `fmllr` to true."
        )
    if not setup.fmllr and setup.update_type != "full":
        warn("`fmllr_update_type` has no effect unless `fmllr` is true.")


def _warn_of_unused_features(used: FeatureDir, earlier: Path) -> None:
    """They are not removed, since people go on to use that folder as a data directory."""
    if (earlier / "feats.scp").is_file() and not earlier.samefile(used.folder):
        warn(
            f"{earlier} is from an earlier run. These alignments are of the features in "
            f"{used.folder}, so remove it unless you still need it."
        )


def _extract(corpus: Corpus, recipe: Recipe, folder: Path, runner: Runner) -> IdMap:
    """Returns the failures. If all fail, an earlier run's alignments are removed."""
    from fastfeat.corpus.extract import (
        write_data_dir,  # Stored features start sooner without it.
    )

    try:
        return write_data_dir(corpus, folder / "data", recipe, runner).failed
    except InputError:
        with begin_transaction(folder):
            pass  # What this run does not write is removed.
        raise


def _add_stored_transforms(data: FeatureDir, folder: Path, dim: int) -> None:
    stored: dict[str, Floats] = {}
    for path in folder.glob("trans.[0-9]*"):
        with files.blaming(path), open(path, "rb") as file:
            stored.update(archive_entries(file, str(path), DECODERS["matrix"]))
    for at, speaker in enumerate(data.speakers):
        transform = stored.get(speaker.name)
        if speaker.keys and (transform is None or transform.shape != (dim, dim + 1)):
            raise InputError(
                f"The trans.N files in {folder} have no transform of {speaker.name} for this "
                "model. Leave out `stage` to estimate them."
            )
        data.speakers[at] = speaker._replace(transform=transform)


class _NothingAligned(Exception):
    """Abandons the outputs that were begun."""


def _align(data: FeatureDir, setup: RunSetup, folder: Path, runner: Runner) -> AlignmentReport:
    splits = split_speakers(data.speaker_sizes, job_count(runner.nj))
    work = jobs.plan_jobs(data.speakers, splits, setup, "segments" in data.tables)
    tally = runner.tally(sum(len(speaker.keys) for speaker in data.speakers))
    with contextlib.suppress(_NothingAligned), begin_transaction(folder) as transaction:
        outputs = OutputFolder(folder, transaction, setup)
        with contextlib.closing(runner.stream(jobs.run_job, work)) as outcomes:
            for outcome in outcomes:
                outputs.add(outcome)
                tally(len(outcome.scores) + len(outcome.failed), outcome.seconds)
        report = outputs.report(data.failed)
        unknown = sum(report.unknown_words.values())
        if not report.scores or unknown == outputs.words > 0:
            raise _NothingAligned
        if 2 * unknown > outputs.words:
            advice = _spelling_advice(report.unknown_words, jobs.load_models(setup).lang)
            warn(f"{unknown} of the {outputs.words} words in the transcripts are unknown. {advice}")
        outputs.add_recordings(data.tables, runner.nj)
        outputs.finish(report)
        return report
    with begin_transaction(folder) as transaction:
        write_problems(transaction, folder, report)
    if unknown == outputs.words > 0:
        advice = _spelling_advice(report.unknown_words, jobs.load_models(setup).lang)
        raise InputError(f"Every word of the transcripts is unknown. {advice}")
    key, cause = next(iter(report.failed.items()))
    raise InputError(
        f"No utterance could be aligned. {folder / 'failed.txt'} says why; for {key}: {cause}"
    )


def _spelling_advice(unknown: Mapping[str, int], lang: Lang) -> str:
    advice = f"Spell them as {lang.folder / 'words.txt'} does: case and punctuation count"
    for word in unknown:
        bare = word.strip(string.punctuation)
        for spelling in (bare, bare.lower(), bare.upper()):
            if spelling in lang.word_ids:
                advice += f", and it has {spelling} for {word}"
                return f"{advice}. Or align with a plain dictionary, which takes text as typed."
    return f"{advice}. It lacks {examples(unknown)}; is it for this language?"
