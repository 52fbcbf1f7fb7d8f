"""Judges alignments against speech in general, and places their boundaries finely."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.pieces import Placement
from fastfeat.align.engine.search import BestPath, Search, SearchOptions
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.gmm.fmllr import BlindAdapter, speech_pdfs
from fastfeat.gmm.mixtures import Doubles, Mixtures, collapsed, pdf_of_gaussians
from fastfeat.gmm.model import GmmHmm
from fastfeat.lexicon.interface import Spans

# The garbage score is a soft maximum over a sample of the pdfs. Unlike the best pdf's score, it
# lies about equally far below that of wrong words, whatever the model and however well it fits.
_GARBAGE_GAUSSIANS, _GARBAGE_SHARPNESS = 192, 0.3

_LOOP_GAUSSIANS, _LOOP_STATES, _LOOP_PHONE_COST = 600, 3, 5.0
_LOOP_LEAD_IN = 5  # Frames before the first word.

# A word's misfit is how far the log-likelihood of a frame lies below the phone loop's, with each
# phone counting alike. Right words have about 1, and wrong ones about 10.
_EVEN_MISFIT, _USUAL_DIM = 5.8, 40
_LEAST_CONFIDENCE = 0.001  # Only a word that was not said has 0.
_ODDS_FOR_A_MISFIT, _ODDS_FOR_A_DEVIATION = 0.6, 0.7

_CHANGE_FRAMES, _CHANGE_POWER = 2, 2.5


def _sample(items: Sequence[int], most: int) -> Sequence[int]:
    return items[:: -(-len(items) // most)]


class _Loop(NamedTuple):
    gmms: _core.Gmms
    first_pdfs: Sequence[int] = (0, 1)
    phone_cost: float = 0.0

    def score(self, features: Floats) -> Floats:
        return self.gmms.phone_loop(features, self.first_pdfs, self.phone_cost, stop_if_abandoned)


def _regrouped(source: Mixtures, groups: Sequence[Sequence[int]], power: float = 1) -> _core.Gmms:
    """A mixture for each group of Gaussians, whose likelihoods are raised to a power."""
    firsts, chosen = np.cumsum([0, *map(len, groups)]), np.concatenate(groups)
    return _core.Gmms(firsts, power * source.constants[chosen], power * source.coefficients[chosen])


def _onset_odds(cepstra: Floats) -> Floats:
    """For each frame, the odds that a phone starts there: they grow with the spectrum's change."""
    frames = len(cepstra)
    padded = cepstra.take(np.arange(-_CHANGE_FRAMES, frames + _CHANGE_FRAMES), axis=0, mode="clip")
    step = sum(
        padded[at + _CHANGE_FRAMES :][:frames] - padded[at:][:frames]
        for at in range(_CHANGE_FRAMES)
    )
    squares = np.einsum("td,td->t", step, step)
    return np.clip(squares, 1e-3, 1e9) ** np.float32(_CHANGE_POWER / 2)


def _confidences(misfits: Doubles, deviations: Doubles, dim: int) -> Doubles:
    """A logistic function of each word's misfit, and of the doubt about its boundaries."""
    # Differences of log-likelihood grow with the features' dimension, but less than in proportion.
    odds = _ODDS_FOR_A_MISFIT * (_EVEN_MISFIT - misfits * math.sqrt(_USUAL_DIM / dim))
    odds -= _ODDS_FOR_A_DEVIATION * np.log(np.maximum(deviations, 1))
    return np.maximum((1 + np.tanh(odds / 2)) / 2, _LEAST_CONFIDENCE)


class Scorer:
    """One set of Gaussians: its search, and small models made from it that need no transcript.

    If it `is_fine`, the boundaries that it judges are placed to a tenth of a frame.
    """

    def __init__(
        self, gmm: GmmHmm, options: SearchOptions, pauses: Sequence[int], *, is_fine: bool
    ) -> None:
        self.search = Search(gmm, options, pauses)
        self._gmm, self._pauses, self._is_fine = gmm, pauses, is_fine
        self._sampled_pdfs = _sample(range(gmm.mixtures.num_pdfs), _GARBAGE_GAUSSIANS)

    def garbage(self, features: Floats) -> Floats:
        log_count = math.log(len(self._sampled_pdfs))
        return (self._garbage.score(features) - log_count) / _GARBAGE_SHARPNESS

    def silence(self, features: Floats) -> Floats:
        return self._silence.score(features)

    def blind_adapter(self, silences: Collection[int]) -> BlindAdapter:
        return BlindAdapter(self._gaussians, speech_pdfs(self._gmm.transitions, silences))

    def judge(self, path: BestPath, spans: Spans, features: Floats, cepstra: Floats) -> Placement:
        """Gives each word a confidence. `features` are those that were aligned, `cepstra` raw."""
        if not spans:
            return Placement(path, spans)
        medians, deviations, scores = self.search.place_boundaries(
            path, features, _onset_odds(cepstra)
        )
        starts = np.ceil(medians - 0.5).astype(np.intp)
        first, end = np.array(spans, np.intp).T
        spoken = slice(max(starts[first[0]] - _LOOP_LEAD_IN, 0), starts[end[-1]])
        shortfalls = np.zeros(len(features), np.float32)
        shortfalls[spoken] = self._phone_loop.score(features[spoken]) - scores[spoken]
        of_phones = np.add.reduceat(shortfalls, starts[:-1]) / np.maximum(np.diff(starts), 1)
        running = np.concatenate([[0], of_phones.cumsum()])
        confidences = _confidences(
            misfits=(running[end] - running[first]) / np.maximum(end - first, 1),
            deviations=(deviations[first] + deviations[end]) / 2,
            dim=features.shape[1],
        )
        if self._is_fine:
            path = path._replace(bounds=medians.astype(float).round(1).tolist())
        return Placement(path, spans, confidences.tolist())

    @functools.cached_property
    def _gaussians(self) -> Mixtures:
        return collapsed(self._gmm.mixtures)

    @functools.cached_property
    def _garbage(self) -> _Loop:
        return _Loop(_regrouped(self._gaussians, [self._sampled_pdfs], _GARBAGE_SHARPNESS))

    @functools.cached_property
    def _silence(self) -> _Loop:
        transitions, mixtures = self._gmm
        is_silence = np.isin(pdf_of_gaussians(mixtures), transitions.pdfs_of(self._pauses))
        return _Loop(_regrouped(mixtures, [np.flatnonzero(is_silence).tolist()]))

    @functools.cached_property
    def _phone_loop(self) -> _Loop:
        """Phones that share pdfs, as those that differ only in stress or position do, are one."""
        transitions = self._gmm.transitions
        states, hmms = transitions.states, transitions.topology.hmm_of_phone
        first_phone: dict[int, int] = {}
        roots: dict[int, int] = {}
        for phone, _, pdf, _ in states:
            roots[phone] = min(roots.get(phone, phone), first_phone.setdefault(pdf, phone))
        phones: dict[int, dict[int, set[int]]] = {}
        for phone, number, pdf, _ in states:
            share = (number + 0.5) / len(transitions.hmm_shapes[hmms[phone]].states)
            state = 0 if phone in self._pauses else int(share * _LOOP_STATES)
            phones.setdefault(roots[phone], {}).setdefault(state, set()).add(pdf)
        most = max(_LOOP_GAUSSIANS // sum(map(len, phones.values())), 2)
        groups = [_sample(sorted(own[at]), most) for own in phones.values() for at in sorted(own)]
        first_pdfs = np.cumsum([0, *map(len, phones.values())]).tolist()
        return _Loop(_regrouped(self._gaussians, groups), first_pdfs, _LOOP_PHONE_COST)
