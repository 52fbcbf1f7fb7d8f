"""Monophones from a flat start."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import warn
from fastfeat._base.matrices import Floats
from fastfeat.align.models.acoustic_model import AcousticModel, mfa_front_end
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.gmm.mixtures import Mixtures
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.paths import split_into_phones
from fastfeat.gmm.transitions import Transitions, initial_transitions
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.dictionary import Pronunciation
from fastfeat.lexicon.phone_set import PhoneSet
from fastfeat.training.estimation.gaussians import single_gaussians
from fastfeat.training.estimation.hmms import (
    SHORTEST_PHONE,
    SPEECH_STATES,
    make_topology,
    states_by_position,
)
from fastfeat.training.estimation.moments import Moments, group_moments
from fastfeat.training.estimation.tree import monophone_tree
from fastfeat.training.shards import UNALIGNED, TrainingSet, TrainingShard
from fastfeat.training.stages.viterbi import Iterations, ModelSize, iterate, realign

ITERATIONS = Iterations(12, grow_until=10, realign_at=range(1, 13, 2))
SHORTEST_PAUSE = 15  # In frames. The closure of a stop is shorter.

_QUIET = 0.25  # Of the way from an utterance's quietest frames to its loudest.
_SEGMENTING_PASSES = 5
# The median phone lasts 0.85 to 0.95 times the mean in healthy runs, and under 0.75 if some phones
# take the frames of their neighbours.
_COLLAPSED = 0.8


def find_pauses(energies: Floats) -> NDArray[np.bool_]:
    """Quiet frames in long runs, or at either end."""
    low, high = np.quantile(energies, [0.02, 0.9])
    is_pause = energies <= low + _QUIET * (high - low)
    edges = np.flatnonzero(np.diff(is_pause, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        if end - start < SHORTEST_PAUSE and start > 0 and end < len(energies):
            is_pause[start:end] = False
    return is_pause


def flat_alignment(speech: list[int], silence: int, is_pause: NDArray[np.bool_]) -> Ints:
    """A phone for each frame. Those of `speech` share equally what is no pause."""
    is_speech = ~is_pause if np.count_nonzero(~is_pause) >= len(speech) else is_pause | True
    phones, frames = np.full(len(is_pause), silence, np.int32), np.count_nonzero(is_speech)
    phones[is_speech] = np.array(speech)[np.arange(frames) * len(speech) // frames]
    return phones


def _likeliest(choices: list[Pronunciation]) -> list[Pronunciation]:
    highest = max(each.probability or 1 for each in choices)
    return [each for each in choices if (each.probability or 1) == highest]


def _flat_moments(phones: PhoneSet, shard: TrainingShard) -> Moments:
    """A group for each phone's number."""
    features, alignments = shard.features(None), []
    likeliest = {word: _likeliest(choices) for word, choices in shard.entries.items()}
    for number, utterance in enumerate(shard.utterances):
        speech: list[int] = []
        for place, word in enumerate(utterance.words, number):
            # Pronunciations take turns, so that each of their phones gets some frames.
            speech += phones.numbers(likeliest[word][place % len(likeliest[word])].phones)
        is_pause = find_pauses(features[shard.rows_of(number), 0])
        alignments.append(flat_alignment(speech, phones.ids[phones.silence], is_pause))
    return group_moments(features, np.concatenate(alignments), 1 + len(phones.ids))


def _phones_of_pdfs(transitions: Transitions) -> Ints:
    return np.array([state.phone for state in transitions.states], np.int32)


def _state_moments(model: AcousticModel, shard: TrainingShard) -> Moments:
    """A group for each pdf. Where a frame lies in its aligned phone decides its state."""
    transitions, is_aligned = model.gmm.transitions, shard.alignment != UNALIGNED
    phones, bounds = split_into_phones(transitions, shard.transition_ids()[is_aligned])
    lengths, phone_of_pdf = np.diff(bounds), _phones_of_pdfs(transitions)
    # No sound dies away at the start of an utterance.
    is_first = np.isin(np.flatnonzero(is_aligned)[bounds[:-1]], shard.bounds)
    states = states_by_position(lengths, phones == model.phones.ids[model.phones.silence], is_first)
    pdfs = np.repeat(np.searchsorted(phone_of_pdf, phones), lengths) + states
    return group_moments(shard.features(None)[is_aligned], pdfs, len(phone_of_pdf))


def _static_gaussians(by_phone: Moments, phone_of_pdf: Ints, static_dim: int) -> Mixtures:
    """A phone's states share a Gaussian. Phones differ only in the means of static features."""
    phones = single_gaussians(by_phone)
    means = phones.means * (np.arange(by_phone.dim) < static_dim)
    variance = np.average(phones.variances, axis=0, weights=by_phone.counts)
    count = len(phone_of_pdf)
    variances = np.tile(variance, (count, 1))
    return Mixtures(np.arange(count + 1), np.ones(count), means[phone_of_pdf], variances)


def _with_gmm(model: AcousticModel, shortest: int, mixtures: Mixtures) -> AcousticModel:
    transitions = initial_transitions(make_topology(model.phones, shortest), model.tree)
    return replace(model, gmm=GmmHmm(transitions, mixtures))


def _segment(
    data: TrainingSet, phones: PhoneSet, features: FeatureSettings, shortest: int
) -> AcousticModel:
    """One Gaussian for each state, from boundaries that lie where the spectrum changes.

    States of their own, or deltas, fit a boundary as well a few frames off, and would keep the
    errors of the flat start. So the first alignments have neither.
    """
    topology = make_topology(phones, shortest)
    transitions = initial_transitions(topology, tree := monophone_tree(topology))
    phone_of_pdf, by_phone = _phones_of_pdfs(transitions), data.sum(_flat_moments, phones)
    for _ in range(_SEGMENTING_PASSES):
        gmm = GmmHmm(transitions, _static_gaussians(by_phone, phone_of_pdf, features.dim))
        model = AcousticModel(gmm, tree, mfa_front_end(None), phones=phones, features=features)
        realign(data, model)
        by_state = data.sum(_state_moments, model)
        by_phone = by_state.pooled(phone_of_pdf, len(by_phone))
    return replace(model, gmm=GmmHmm(transitions, single_gaussians(by_state)))


def _durations(model: AcousticModel, shard: TrainingShard) -> NDArray[np.int64]:
    ids = shard.transition_ids()
    phones, bounds = split_into_phones(model.gmm.transitions, ids[ids != UNALIGNED])
    return np.diff(bounds)[~np.isin(phones, model.phones.non_speech)]


def is_collapsed(durations: NDArray[np.int64]) -> bool:
    """Whether a few phones have most of the frames, and the rest are squeezed in between."""
    middle_half = np.sort(durations)[len(durations) // 4 : 3 * len(durations) // 4]
    return bool(len(middle_half) and middle_half.mean() < _COLLAPSED * durations.mean())


def _half_a_phone(data: TrainingSet) -> int:
    """In frames, by the pace of the quicker utterances, and as far as a topology allows it."""
    paces = [
        each.frames / sum(len(shard.entries[word][0].phones) for word in each.words)
        for shard in data.shards
        for each in shard.utterances
    ]
    return int(np.clip(np.quantile(paces, 0.1) * 0.6, SHORTEST_PHONE, SPEECH_STATES))


def train(
    data: TrainingSet, phones: PhoneSet, features: FeatureSettings, size: ModelSize
) -> AcousticModel:
    """After a collapse, it starts again with phones that cannot be squeezed so short."""
    shortest = _half_a_phone(data)
    first = _segment(data, phones, features, shortest)
    model = iterate(data, _with_gmm(first, SHORTEST_PHONE, first.gmm.mixtures), ITERATIONS, size)
    durations = np.concatenate(list(data.map(_durations, model)))
    if shortest > SHORTEST_PHONE and is_collapsed(durations):
        warn(
            "A few phones took most of the frames, as happens in noisy recordings. The monophones "
            f"are trained again, with phones of at least {10 * shortest} ms."
        )
        model = iterate(data, first, ITERATIONS, size)
    return model
