"""`train_aligner`: from recordings, transcripts and a dictionary to a model."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base.declared import one_of
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.align.commands import align_corpus
from fastfeat.align.models.acoustic_model import (
    AcousticModel,
    is_mfa_model,
    model_zip,
    read_acoustic_model,
)
from fastfeat.align.results import AlignmentSummary
from fastfeat.corpus.runner import Runner, job_count
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.lexicon.dictionary import Entries, as_paths, read_dictionary
from fastfeat.training import destination, schedule
from fastfeat.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from fastfeat.training.data import TrainingData, TrainingInputs, prepare_data
from fastfeat.training.features import Workspace
from fastfeat.training.long_recordings import (
    Sentences,
    cut_into_sentences,
    is_long,
    sentences_at_ends,
)
from fastfeat.training.schedule import OnProgress, PlannedStage, ProgressMeter
from fastfeat.training.shards import count_frames, training_set
from fastfeat.training.stages import monophones, probabilities, triphones
from fastfeat.training.stages.viterbi import ModelSize

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The driver holds a few results for each job, and each is as large as the model.
_JOBS_ON_AN_EXECUTOR = 6
_LEAST_ALIGNED_SHARE = 0.7
# Not the file's own name, so that a model's bytes do not depend on where it is written.
_FOLDER_IN_ZIP = "model"
_ROUGH_MODEL = ModelSize(leaves=0, gaussians=200)
_WORDS_NOT_FOUND = (
    "The transcripts' words cannot be found in the long recordings. Check that they belong "
    "together, and that each recording starts and ends with its transcript. Or mark five minutes "
    "of sentences in a TextGrid, or cut them into files."
)
_TRIPHONE_STAGES = {
    "triphones": triphones.train_deltas,
    "lda": triphones.train_lda_mllt,
    "sat": triphones.train_sat,
    "final": triphones.train_sat,
    "adaptation": triphones.adapt_means,
}


@public
@dataclasses.dataclass(frozen=True)
class TrainingReport:
    """What `train_aligner` made, and from what."""

    model: Path
    dictionary: Path
    """With the probabilities that were learned. Align with this one."""
    stages: list[str]
    resumed_after: str | None
    """The last stage that an earlier run had finished."""
    utterances: int
    """Those that the last stage learned from."""
    seconds: float
    """Their audio."""
    left_out: dict[str, str]
    """The cause for each utterance or file that could not be used."""
    unknown_words: dict[str, int]
    rare_phones: dict[str, int]
    """With how often each occurs."""
    alignment: AlignmentSummary | None = None
    """Of the corpus, if TextGrids were asked for."""


class _Settings(NamedTuple):
    model: Path
    dictionaries: list[Path]
    stop_after: str
    runner: Runner
    progress: OnProgress | None


def _read_original(path: StrPath) -> AcousticModel:
    if Path(path).exists() and not is_mfa_model(path):
        raise InputError(f"`adapt` takes a model in MFA's format, which {path} is not.")
    return read_acoustic_model(path)


def _read_entries(paths: list[Path], original: AcousticModel | None) -> Entries:
    if not paths:
        return {}
    dictionary = read_dictionary(
        paths[0], paths[1:], original.phones.in_words if original else None
    )
    entries = dict(dictionary)
    dictionary.warn_of_skipped()
    return entries


def _starting_point(data: TrainingData, original: AcousticModel | None) -> Checkpoint:
    model = model_zip(original, _FOLDER_IN_ZIP) if original else b""
    return Checkpoint(
        hashlib.sha256(data.fingerprint.encode() + model).hexdigest(), [], model, data.entries, {}
    )


def _sentences(
    stage: PlannedStage, data: TrainingData, before: Checkpoint, work: Workspace
) -> Sentences:
    """Each stage cuts the long recordings anew, with the best model so far."""
    short = [each for each in stage.utterances if not is_long(each)]
    if not (long := list(filter(is_long, stage.utterances))):
        return Sentences(short, {})
    if before.model:
        model = before.trainee()
    elif ends := sentences_at_ends(long, data.entries, data.phones):
        with training_set(short + ends, data.entries, work.folder, work.runner) as shards:
            shards.widens_beam = True
            model = monophones.train(shards, data.phones, _ROUGH_MODEL)
    else:
        raise InputError(_WORDS_NOT_FOUND)
    with training_set(long, before.entries, work.folder, work.runner) as shards:
        pieces = cut_into_sentences(shards, model)
    if not short and not pieces.utterances:
        raise InputError(_WORDS_NOT_FOUND)
    return Sentences(short + pieces.utterances, pieces.left_out)


def _run_stage(
    stage: PlannedStage,
    data: TrainingData,
    before: Checkpoint,
    work: Workspace,
    meter: ProgressMeter,
) -> Checkpoint:
    sentences, entries = _sentences(stage, data, before, work), before.entries
    with training_set(sentences.utterances, entries, work.folder, work.runner) as shards:
        shards.on_iteration = functools.partial(meter.on_iteration, stage)
        if stage.name == "monophones":
            model = monophones.train(shards, data.phones, stage.size)
        elif stage.name == "probabilities":
            model = before.trainee()
            entries, silence = probabilities.train(shards, model, entries)
            model = model._replace(silence=silence)
        else:
            model = _TRIPHONE_STAGES[stage.name](shards, before.trainee(), stage.size)
    used = [each for each in sentences.utterances if each.key not in shards.left_out]
    return Checkpoint(
        fingerprint=before.fingerprint,
        stages=[*before.stages, stage.name],
        model=model_zip(model.finished(data.features), _FOLDER_IN_ZIP),
        entries=entries,
        left_out=sentences.left_out | shards.left_out,
        utterances=len(used),
        frames=count_frames(used),
    )


def _warn_of_unaligned(end: Checkpoint, last: schedule.PlannedStage) -> None:
    if end.left_out:
        warn(f"Left out {len(end.left_out)} that will not align: {examples(end.left_out)}.")
    if (share := end.frames / count_frames(last.utterances)) < _LEAST_ALIGNED_SHARE:
        warn(
            f"Only {share:.0%} of the audio could be aligned, so the model may be poor. Check the "
            "transcripts. If the recordings are long, mark five minutes of sentences in TextGrids."
        )


def _train(inputs: TrainingInputs, settings: _Settings) -> TrainingReport:
    with destination.work_folder(settings.model) as folder:
        work = Workspace(folder, settings.runner, settings.progress)
        data = prepare_data(inputs, work)
        if inputs.original:
            stages = [schedule.plan_stage(schedule.ADAPTATION, data.utterances)]
        else:
            stages = schedule.plan_stages(data.utterances, settings.stop_after)
        start = _starting_point(data, inputs.original)
        start = load_checkpoint(folder, start.fingerprint, [each.name for each in stages]) or start
        remaining, end = stages[len(start.stages) :], start
        meter = ProgressMeter(remaining, work.progress)
        for stage in remaining:
            end = _run_stage(stage, data, end, work, meter)
            save_checkpoint(folder, end)
        left_out = data.unusable | end.left_out
        products = destination.Products(
            end.model, inputs.dictionary | end.entries, left_out, data.unknown_words
        )
        dictionary = destination.publish(settings.model, products, settings.dictionaries)
    _warn_of_unaligned(end, stages[-1])
    return TrainingReport(
        model=settings.model,
        dictionary=dictionary,
        stages=end.stages,
        resumed_after=start.stages[-1] if start.stages else None,
        utterances=end.utterances,
        seconds=end.frames * data.features.seconds_per_frame,
        left_out=left_out,
        unknown_words=data.unknown_words,
        rare_phones=data.rare_phones,
    )


@public
def train_aligner(
    corpus: StrPath,
    dictionary: StrPath | None,
    model: StrPath,
    *,
    graphemes: bool = False,
    adapt: StrPath | None = None,
    stop_after: str | None = None,
    textgrids: StrPath | None = None,
    extra_dictionaries: Sequence[StrPath] = (),
    speaker_characters: int = 0,
    transcript: StrPath | None = None,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: OnProgress | None = None,
    **source_options: Any,
) -> TrainingReport:
    """Train a model for `align_corpus` and MFA. A run that was killed goes on when it is repeated.

    Parameters
    ----------
    corpus : path
        Recordings with transcripts, in any layout that `align_corpus` takes.
    dictionary : path or None
        Pronunciations. None needs `graphemes`.
    model : path
        The zip to write. The dictionary, with its probabilities, is written beside it.
    graphemes : bool
        A word that no dictionary has sounds as its letters.
    adapt : path, optional
        An MFA model whose means are adapted to the corpus, in place of training a new one.
    stop_after : str, optional
        The last stage: monophones, triphones, lda, sat, probabilities or final.
    textgrids : path, optional
        A folder for the corpus's TextGrids, made with the new model.
    extra_dictionaries, speaker_characters, transcript, **source_options
        As for `align_corpus`.
    nj : int, optional
        Number of jobs. Default: the usable cores. The model does not depend on it.
    executor : concurrent.futures.Executor, optional
        Where the jobs run. Its workers must see the corpus and the model's folder.
    progress : callable, optional
        Called with a `TrainingProgress` after each iteration.
    """
    path = Path(model)
    destination.check_destination(path)
    one_of("stop_after", stop_after or "final", schedule.STAGE_NAMES)
    if dictionary is None and not graphemes:
        raise OptionError("Pass a dictionary, or `graphemes` to use each word's letters as phones.")
    if adapt is not None and stop_after:
        raise OptionError("`adapt` has one stage, so `stop_after` does not go with it.")
    jobs = _JOBS_ON_AN_EXECUTOR if nj is None and executor is not None else job_count(nj)
    runner = Runner(jobs, executor, None)
    source_options |= {"speaker_characters": speaker_characters, "transcript": transcript}
    original = None if adapt is None else _read_original(adapt)
    dictionaries = [
        Path(each) for each in (dictionary, *as_paths(extra_dictionaries)) if each is not None
    ]
    entries = _read_entries(dictionaries, original)
    transcribed = read_corpus(corpus, SourceOptions.take_from({**source_options}), for_kaldi=False)

    inputs = TrainingInputs(transcribed, entries, graphemes, original)
    report = _train(inputs, _Settings(path, dictionaries, stop_after or "final", runner, progress))
    if textgrids is None:
        return report
    summary = align_corpus(
        corpus,
        report.dictionary,
        path,
        textgrids,
        nj=nj,
        executor=executor,
        **source_options,
    )
    return dataclasses.replace(report, alignment=summary)
