"""`train_aligner`: from recordings, transcripts and a dictionary to a model."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files
from fastfeat._base.declared import check_names, one_of
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.align.commands import align_corpus
from fastfeat.align.models.acoustic_model import (
    AcousticModel,
    is_mfa_model,
    model_zip,
    read_acoustic_model,
)
from fastfeat.align.models.dialects import dialects_of
from fastfeat.align.results import AlignmentSummary
from fastfeat.corpus.feature_store import TarFeatures
from fastfeat.corpus.runner import Runner, job_count
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SOURCE_FLAGS, SourceOptions
from fastfeat.lexicon.dictionary import (
    Dictionary,
    Entries,
    Pronunciation,
    as_paths,
    format_dictionary,
    read_dictionary_file,
)
from fastfeat.training.checkpoint import CHECKPOINT, Checkpoint
from fastfeat.training.data import TrainingData, TrainingInputs
from fastfeat.training.features import ScannedFeatures, Workspace
from fastfeat.training.pipeline import FOLDER_IN_ZIP, features_for, prepare_run, run_stages
from fastfeat.training.schedule import STAGE_NAMES, OnProgress
from fastfeat.training.shards import count_frames

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The driver holds a few results for each job, and each is as large as the model.
_JOBS_ON_AN_EXECUTOR = 6
_LEAST_ALIGNED_SHARE = 0.7
_MOST_LOST_SHARE = 0.1


@public
@dataclasses.dataclass(frozen=True)
class TrainingReport:
    """What `train_aligner` made, and from what."""

    model: Path
    dictionary: Path
    """A copy of the one in the model, with the probabilities that were learned."""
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
    left_out_file: Path | None = None
    unknown_words_file: Path | None = None
    guessed_dictionary: Path | None = None
    """The pronunciations that were guessed for unknown words, to be corrected."""


def _read_original(path: StrPath) -> AcousticModel:
    if Path(path).exists() and not is_mfa_model(path):
        raise InputError(f"`adapt` takes a model in MFA's format, which {path} is not.")
    return read_acoustic_model(path)


def _check_earlier_model(out: OutputDir, name: str, data: TrainingData) -> None:
    """A disk that is not mounted must not cost the model that was learned from it."""
    lost = data.unreadable - out.notes.get("unreadable", 0)
    if out.owner(name) and lost > _MOST_LOST_SHARE * (len(data.utterances) + data.unreadable):
        raise InputError(
            f"{data.unreadable} utterances cannot be read, so {out.folder / name} is kept as it "
            "is. Mend those, or give the new model another name."
        )
    out.notes["unreadable"] = data.unreadable


def _chosen_guesses(data: TrainingData, learned: Entries) -> Entries:
    """For each unknown word, the guess that its audio fitted most often."""
    chosen = {}
    for word in data.guessed:
        guesses = [each for each in learned[word] if each.phones != (data.phones.noise,)]
        best = max(guesses, key=lambda each: each.probability or 0)
        chosen[word] = [Pronunciation(best.phones)]
    return chosen


def _listing(values: Mapping[str, object]) -> bytes:
    return files.join_lines(f"{key} {' '.join(str(each).split())}" for key, each in values.items())


def _publish(out: OutputDir, path: Path, data: TrainingData, end: Checkpoint) -> TrainingReport:
    def write_beside(suffix: str, content: bytes) -> Path:
        """An input, or a file of the user's, keeps its name."""
        out.write(name := out.free_name(path.stem + suffix, ".trained"), content)
        return out.folder / name

    learned = {word: end.entries.get(word, listed) for word, listed in data.dictionary.items()}
    dictionary, left_out = format_dictionary(learned), data.unusable | end.left_out
    unknown, guessed = data.unknown_words, format_dictionary(_chosen_guesses(data, end.entries))
    report = TrainingReport(
        model=path,
        dictionary=write_beside(".dict", dictionary),
        stages=end.stages,
        resumed_after=None,
        utterances=end.utterances,
        seconds=end.frames * data.features.seconds_per_frame,
        left_out=left_out,
        unknown_words=unknown,
        rare_phones=data.rare_phones,
        left_out_file=write_beside(".left_out.txt", _listing(left_out)) if left_out else None,
        unknown_words_file=write_beside(".unknown_words.txt", _listing(unknown))
        if unknown
        else None,
        guessed_dictionary=write_beside(".guessed.dict", guessed) if guessed else None,
    )
    out.write(path.name, model_zip(end.read_model(), FOLDER_IN_ZIP, dictionary))
    out.commit()
    (out.work / CHECKPOINT).unlink(missing_ok=True)
    return report


def _warn_of_unaligned(end: Checkpoint, frames: int) -> None:
    if end.left_out:
        warn(f"Left out {len(end.left_out)} that will not align: {examples(end.left_out)}.")
    if (share := end.frames / frames) < _LEAST_ALIGNED_SHARE:
        warn(
            f"Only {share:.0%} of the audio could be aligned, so the model may be poor. Check the "
            "transcripts. If the recordings are long, mark five minutes of sentences in TextGrids."
        )


def _train(
    inputs: TrainingInputs, stop_after: str, path: Path, out: OutputDir, work: Workspace
) -> TrainingReport:
    """Of a run that does not end well, the checkpoint stays."""
    try:
        run = prepare_run(inputs, stop_after, work)
        _check_earlier_model(out, path.name, run.data)
        end = run_stages(run, work)
    finally:
        # A run of 0.2.0 that was killed left *.npy.
        for file in (*work.folder.glob("*.features"), *work.folder.glob("*.npy")):
            file.unlink(missing_ok=True)
    report = _publish(out, path, run.data, end)
    _warn_of_unaligned(end, count_frames(run.stages[-1].utterances))
    return dataclasses.replace(report, resumed_after=next(reversed(run.start.stages), None))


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
    language: str | None = None,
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
        Pronunciations. None needs `graphemes`, or a model to `adapt` that holds its dictionary.
    model : path
        The zip to write. It holds the dictionary, a copy of which is written beside it.
    graphemes : bool
        A word that no dictionary has sounds as its letters.
    adapt : path, optional
        An MFA model whose means are adapted to the corpus, in place of training a new one.
    stop_after : str, optional
        The last stage: monophones, triphones, lda, sat, probabilities or final.
    textgrids : path, optional
        A folder for the corpus's TextGrids, made with the new model.
    extra_dictionaries, language, **source_options
        As for `align_corpus`.
    nj : int, optional
        Number of jobs. Default: the usable cores. The model does not depend on it.
    executor : concurrent.futures.Executor, optional
        Where the jobs run. Its workers must see the corpus and the model's folder.
    progress : callable, optional
        Called with a `TrainingProgress` after each iteration.

    Returns
    -------
    TrainingReport
    """
    path = files.require_local(model)
    if path.suffix != ".zip" or path.is_dir():
        raise OptionError(
            f"{model} cannot be the model: that is a file whose name ends in .zip. "
            "The order is corpus, dictionary, model."
        )
    if textgrids is not None:
        files.require_local(textgrids)
    one_of("stop_after", last_stage := stop_after or "final", STAGE_NAMES)
    if dictionary is None and not graphemes and adapt is None:
        raise OptionError("Pass a dictionary, or `graphemes` to use each word's letters as phones.")
    if adapt is not None and stop_after:
        raise OptionError("`adapt` has one stage, so `stop_after` does not go with it.")
    jobs = _JOBS_ON_AN_EXECUTOR if nj is None and executor is not None else job_count(nj)
    check_names(source_options, SOURCE_FLAGS)
    settings = SourceOptions.take_from(dict(source_options))

    original = None if adapt is None else _read_original(adapt)
    dictionaries = [each for each in (dictionary, *as_paths(extra_dictionaries)) if each]
    parts = [read_dictionary_file(each) for each in dictionaries]
    if adapt and not dictionary:
        dialects = dialects_of(os.fspath(adapt))
        parts[:0] = [dialects.read(None)] if dialects.available or not graphemes else []
    words = Dictionary(parts, original.phones.in_words if original else None) if parts else None
    runner = Runner(jobs, executor, None)
    with TarFeatures(path, runner) as tars:
        scanned = ScannedFeatures(tars, features_for(original), may_pad=not original)
        found = read_corpus(corpus, settings, for_kaldi=False, scan_tars=scanned.scan)
        inputs = TrainingInputs(found, words, graphemes, language, original, scanned)
        read = [*dictionaries, *found.input_files(), *filter(None, [adapt, settings.transcript])]
        job = f"train-{files.file_name_for(path.stem)}"
        with OutputDir(path.parent, job, inputs=read, overwrite=True, shared=True) as out:
            out.watch(found.stamps)
            if out.is_input(path.name):
                raise OptionError(f"{model} is an input. Give the new model another name.")
            work = Workspace(files.absolute(out.work), runner, progress)
            report = _train(inputs, last_stage, path, out, work)
    if textgrids is None:
        return report
    options = {"language": language, "nj": nj, "executor": executor, **source_options}
    summary = align_corpus(corpus, None, path, textgrids, **options)
    return dataclasses.replace(report, alignment=summary)
