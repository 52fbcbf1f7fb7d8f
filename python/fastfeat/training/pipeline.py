"""Runs the stages in turn, from the last checkpoint on."""

import functools
import hashlib
from dataclasses import replace
from typing import NamedTuple

from fastfeat._base.errors import InputError, warn
from fastfeat.align.models.acoustic_model import AcousticModel, model_zip
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.lexicon.dictionary import Entries
from fastfeat.lexicon.text import NOISE_WORDS
from fastfeat.training import schedule
from fastfeat.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from fastfeat.training.data import TrainingData, TrainingInputs, prepare_data
from fastfeat.training.features import Workspace, group_by_speaker
from fastfeat.training.long_recordings import (
    Sentences,
    cut_into_sentences,
    has_optional_words,
    is_long,
    sentences_at_ends,
)
from fastfeat.training.schedule import PlannedStage, ProgressMeter
from fastfeat.training.shards import TrainingUtterance, count_frames, training_set
from fastfeat.training.stages import monophones, probabilities, triphones, unknown_words
from fastfeat.training.stages.viterbi import ModelSize

# A window of 25 ms smears a word's start into the pause before it.
_FEATURES = FeatureSettings(replace(FeatureSettings().mfcc, frame_length=15))
# Not the file's own name, so that a model's bytes do not depend on where it is written.
FOLDER_IN_ZIP = "model"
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
}


class TrainingRun(NamedTuple):
    data: TrainingData
    stages: list[PlannedStage]
    start: Checkpoint


def _plan(inputs: TrainingInputs, data: TrainingData, stop_after: str) -> TrainingRun:
    if inputs.original:
        model = model_zip(inputs.original, FOLDER_IN_ZIP)
        stages = [schedule.plan_stage("adaptation", data.utterances)]
    else:
        model, stages = b"", schedule.plan_stages(data.utterances, stop_after)
    fingerprint = hashlib.sha256(data.fingerprint.encode() + model).hexdigest()
    return TrainingRun(data, stages, Checkpoint(fingerprint, [], model, data.entries, {}))


def _sounds(entries: Entries) -> dict[str, list[tuple[str, ...]]]:
    return {word: [each.phones for each in entries[word]] for word in entries.keys() - NOISE_WORDS}


def _stages_after(saved: Checkpoint, stages: list[PlannedStage]) -> list[PlannedStage]:
    order = list(schedule.STAGES)
    reached = max(map(order.index, saved.stages), default=-1)
    return [stage for stage in stages if order.index(stage.name) > reached]


def _lies_on_the_way(saved: Checkpoint, run: TrainingRun) -> bool:
    """One without a fingerprint must have the same words, phones and amount of audio."""
    if run.stages[-1].name != saved.stages[-1] and not _stages_after(saved, run.stages):
        return False
    if saved.fingerprint:
        return saved.fingerprint == run.start.fingerprint
    data, used = run.data, schedule.plan_stage(saved.stages[-1], run.data.utterances).utterances
    listed = {word: data.entries[word] for word in data.entries.keys() & data.dictionary.keys()}
    # Another subset, or other cuts, have another length.
    is_comparable = len(used) == len(data.utterances) and not any(map(is_long, used))
    frames = count_frames(each for each in used if each.key not in saved.left_out)
    return (
        _sounds(saved.entries) == _sounds(listed)
        and saved.read_model().phones == data.phones
        and (frames == saved.frames or not is_comparable)
    )


def features_for(original: AcousticModel | None) -> FeatureSettings:
    return original.features if original else _FEATURES


def prepare_run(inputs: TrainingInputs, stop_after: str, work: Workspace) -> TrainingRun:
    """It starts at an earlier run's checkpoint, if that was made from the same inputs."""
    wanted = features_for(inputs.original)
    saved = load_checkpoint(work.folder)
    features = saved.read_model().features if saved else wanted
    run = _plan(inputs, prepare_data(inputs, features, work), stop_after)
    if not saved:
        return run
    if _lies_on_the_way(saved, run):
        entries, fingerprint = run.data.entries | saved.entries, run.start.fingerprint
        return run._replace(start=saved._replace(fingerprint=fingerprint, entries=entries))
    warn("An unfinished run had other inputs, or went further. Training starts again.")
    if features != wanted:
        run = _plan(inputs, prepare_data(inputs, wanted, work), stop_after)
    return run


def _sentences(
    stage: PlannedStage, data: TrainingData, before: Checkpoint, work: Workspace
) -> Sentences:
    """Each stage cuts the long recordings anew, with the best model so far.

    That also leaves out words in parentheses that were not said.
    """
    short: list[TrainingUtterance] = []
    long: list[TrainingUtterance] = []
    for each in stage.utterances:
        is_cut = is_long(each) or (before.model and has_optional_words(each))
        (long if is_cut else short).append(each)
    if not long:
        return Sentences(short, {})
    if before.model:
        model = before.read_model()
    elif ends := sentences_at_ends(long, data.entries, data.phones):
        with training_set(short + ends, data.entries, work.folder, work.runner) as shards:
            shards.widens_beam = True
            model = monophones.train(shards, data.phones, data.features, _ROUGH_MODEL)
    else:
        raise InputError(_WORDS_NOT_FOUND)
    with training_set(long, before.entries, work.folder, work.runner) as shards:
        pieces = cut_into_sentences(shards, model)
    if not short and not pieces.utterances:
        raise InputError(_WORDS_NOT_FOUND)
    # One recording may have several speakers.
    grouped = group_by_speaker(short + pieces.utterances, data.features, work.runner)
    return Sentences(grouped, pieces.left_out)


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
            model = monophones.train(shards, data.phones, data.features, stage.size)
            model = unknown_words.train(shards, model)
        elif stage.name == "probabilities":
            model = before.read_model()
            entries, silence = probabilities.train(shards, model, entries)
            model = replace(model, silence=silence)
        elif stage.name == "adaptation":
            model = triphones.adapt_means(shards, before.read_model())
        else:
            model = _TRIPHONE_STAGES[stage.name](shards, before.read_model(), stage.size)
            model = unknown_words.train(shards, model)
    used = [each for each in sentences.utterances if each.key not in shards.left_out]
    return Checkpoint(
        fingerprint=before.fingerprint,
        stages=[*before.stages, stage.name],
        model=model_zip(model, FOLDER_IN_ZIP),
        entries=entries,
        left_out=sentences.left_out | shards.left_out,
        utterances=len(used),
        frames=count_frames(used),
    )


def run_stages(run: TrainingRun, work: Workspace) -> Checkpoint:
    remaining, reached = _stages_after(run.start, run.stages), run.start
    meter = ProgressMeter(remaining, work.progress)
    for stage in remaining:
        reached = _run_stage(stage, run.data, reached, work, meter)
        save_checkpoint(work.folder, reached)
    return reached
