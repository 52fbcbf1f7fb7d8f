"""Trains `spn`, the phone of unknown words, on a sample of the corpus's real words.

A corpus that its dictionary covers has no `spn`. Untrained, it fits nothing, and the neighbours of
an unknown word take its frames.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastfeat._base.matrices import Floats
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.gmm.mixtures import Mixtures
from fastfeat.gmm.paths import split_into_phones
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.compiled import compile_lexicon
from fastfeat.training.estimation import gaussians
from fastfeat.training.estimation.hmms import SPEECH_STATES, states_by_position
from fastfeat.training.estimation.moments import group_moments
from fastfeat.training.shards import UNALIGNED, TrainingSet, TrainingShard

_FRAMES_WANTED = 20_000
# With a larger share of the model's Gaussians, spn would fit known words better than they do.
_MOST_GAUSSIANS, _SHARE_OF_GAUSSIANS = 60, 0.08
_GROWTH = (0.17, 0.33, 0.67, 1, 1, 1)  # Before each iteration.


class _Sample(NamedTuple):
    states: Ints
    adapted: Floats
    unadapted: Floats


def _sample_words(model: AcousticModel, step: int, shard: TrainingShard) -> _Sample:
    """Of every `step`th utterance. A word is aligned as one phone would be."""
    lexicon = compile_lexicon(shard.entries, model.phones, model.silence)
    ids, words = shard.transition_ids(), []
    for number in range(0, len(shard.utterances), step):
        if ids[(rows := shard.rows_of(number)).start] != UNALIGNED:
            phones, bounds = split_into_phones(model.gmm.transitions, ids[rows])
            spoken = lexicon.spoken(shard.utterances[number].words, phones.tolist())
            words += [
                rows.start + np.arange(bounds[first], bounds[end]) for first, end, _ in spoken
            ]
    lengths = np.array(list(map(len, words)), np.int64)
    states = states_by_position(lengths, *np.zeros((2, len(words)), bool))
    chosen = np.concatenate([np.zeros(0, np.int64), *words])
    adapted, unadapted = shard.features(model.lda), shard.features(model.lda, adapted=False)
    return _Sample(states, adapted[chosen], unadapted[chosen])


def _with_pdfs(mixtures: Mixtures, first: int, new: Mixtures) -> Mixtures:
    """Those of `new` replace as many, from the pdf `first` on."""
    start, end = mixtures.first_gaussians[[first, first + new.num_pdfs]]
    sizes = np.diff(mixtures.first_gaussians)
    sizes[first : first + new.num_pdfs] = np.diff(new.first_gaussians)
    pairs = (
        (getattr(mixtures, name), getattr(new, name)) for name in ("weights", "means", "variances")
    )
    joined = (np.concatenate([old[:start], part, old[end:]]) for old, part in pairs)
    return Mixtures(np.append(0, np.cumsum(sizes)), *joined)


def train(data: TrainingSet, model: AcousticModel) -> AcousticModel:
    """The shards must be aligned with `model`, whose trees give `spn` a pdf for each state."""
    step = math.ceil(sum(shard.stored.frames for shard in data.shards) / _FRAMES_WANTED)
    samples = zip(*data.map(_sample_words, model, step, threads=False), strict=True)
    states, adapted, unadapted = map(np.concatenate, samples)
    if not len(states):
        return model
    noise = gaussians.single_gaussians(group_moments(adapted, states, SPEECH_STATES))
    frames = np.bincount(states, minlength=SPEECH_STATES).astype(np.float64)
    size = min(_SHARE_OF_GAUSSIANS * len(model.gmm.mixtures.weights), _MOST_GAUSSIANS)
    for share in _GROWTH:
        noise = gaussians.mix_up(noise, frames, round(share * size))
        noise = gaussians.reestimate(noise, gaussians.accumulate(noise, adapted, states).moments)
    first = model.gmm.transitions.pdfs_of([model.phones.ids[model.phones.noise]])[0]
    gmm = model.gmm._replace(mixtures=_with_pdfs(model.gmm.mixtures, first, noise))
    if independent := model.speaker_independent:
        moments = gaussians.accumulate(noise, adapted, states, summed=unadapted).moments
        noise = gaussians.reestimate(noise, moments, drop_rare=False)
        independent = independent._replace(mixtures=_with_pdfs(independent.mixtures, first, noise))
    return replace(model, gmm=gmm, speaker_independent=independent)
