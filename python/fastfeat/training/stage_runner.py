"""Runs the stages in turn, from the last checkpoint on."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.align.models.acoustic_model import model_zip
from fastfeat.corpus.runner import Runner
from fastfeat.lexicon.dictionary import Entries
from fastfeat.training.checkpoint import Checkpoint, save_checkpoint
from fastfeat.training.forecast import Forecast, TrainingProgress
from fastfeat.training.intake import Material
from fastfeat.training.iterations import ModelSize
from fastfeat.training.long_recordings import (
    Sentences,
    cut_into_sentences,
    is_long,
    sentences_at_ends,
)
from fastfeat.training.schedule import PlannedStage, count_frames
from fastfeat.training.stages import adaptation, lda_mllt, monophones, probabilities, sat, triphones
from fastfeat.training.stored_shards import StoredUtterance, TrainingShard, cut_into_shards
from fastfeat.training.trainee import Trainee
from fastfeat.training.workbench import Workbench

# Not the file's own name, so that a model's bytes do not depend on where it is written.
FOLDER_IN_ZIP = "model"

_WORDS_NOT_FOUND = (
    "The transcripts' words cannot be found in the long recordings. Check that they belong "
    "together, and that each recording starts and ends with its transcript. Or mark five minutes "
    "of sentences in a TextGrid, or cut them into files."
)
_ROUGH_MODEL = ModelSize(leaves=0, gaussians=200)
_TIED_STAGES = {
    "triphones": triphones.train,
    "lda": lda_mllt.train,
    "sat": sat.train,
    "final": sat.train,
}


class _Learned(NamedTuple):
    trained: Trainee
    entries: Entries


class StageRunner(NamedTuple):
    material: Material
    folder: Path
    runner: Runner
    progress: Callable[[TrainingProgress], None] | None

    def run(self, stages: list[PlannedStage], start: Checkpoint) -> Checkpoint:
        """`start` has no model before a flat start."""
        remaining = stages[len(start.stages) :]
        forecast, reached = Forecast(remaining, self.progress), start
        for stage in remaining:
            sentences = self._sentences(stage, reached)
            bench = self._set_up(sentences.utterances, reached.entries)
            bench.on_iteration = functools.partial(forecast.tell, stage)
            trained, entries = self._train(stage, bench, reached)
            used = [each for each in sentences.utterances if each.key not in bench.left_out]
            reached = Checkpoint(
                fingerprint=start.fingerprint,
                stages=[*reached.stages, stage.name],
                model=model_zip(trained.finished(self.material.features), FOLDER_IN_ZIP),
                entries=entries,
                left_out=sentences.left_out | bench.left_out,
                utterances=len(used),
                frames=count_frames(used),
            )
            save_checkpoint(self.folder, reached)
        return reached

    def _set_up(self, utterances: list[StoredUtterance], entries: Entries) -> Workbench:
        bench = Workbench(cut_into_shards(utterances, entries, self.folder), self.runner)
        bench.run(TrainingShard.gather_features)
        return bench

    def _sentences(self, stage: PlannedStage, before: Checkpoint) -> Sentences:
        """Each stage cuts the long recordings anew, with the best model so far."""
        short = [each for each in stage.utterances if not is_long(each)]
        if not (long := list(filter(is_long, stage.utterances))):
            return Sentences(short, {})
        cutter = before.trainee() if before.model else self._rough_model(short, long)
        pieces = cut_into_sentences(self._set_up(long, before.entries), cutter)
        if not short and not pieces.utterances:
            raise InputError(_WORDS_NOT_FOUND)
        return Sentences(short + pieces.utterances, pieces.left_out)

    def _rough_model(self, short: list[StoredUtterance], long: list[StoredUtterance]) -> Trainee:
        """Good enough to cut the long recordings for the first time."""
        entries = self.material.entries
        if not (ends := sentences_at_ends(long, entries, self.material.phones)):
            raise InputError(_WORDS_NOT_FOUND)
        bench = self._set_up(short + ends, entries)
        bench.widens_beam = True
        return monophones.train(bench, self.material.phones, _ROUGH_MODEL)

    def _train(self, stage: PlannedStage, bench: Workbench, before: Checkpoint) -> _Learned:
        if stage.name == "monophones":
            return _Learned(
                monophones.train(bench, self.material.phones, stage.size), before.entries
            )
        previous = before.trainee()
        if stage.name == "probabilities":
            entries, silence = probabilities.train(bench, previous, before.entries)
            return _Learned(previous._replace(silence=silence), entries)
        if stage.name == "adaptation":
            return _Learned(adaptation.train(bench, previous), before.entries)
        return _Learned(_TIED_STAGES[stage.name](bench, previous, stage.size), before.entries)
