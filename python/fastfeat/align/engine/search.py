"""Compiles transcripts into graphs, and finds the best paths through them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.declared import Options, option, require
from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.gmm.mixtures import Doubles
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.interface import Lexicon

# The last prunes nothing.
_WIDER_BEAMS = (160.0, 640.0, 1e30)

# Frames and their dimensions are far from independent. When boundaries are placed, a frame counts
# as if it had this many dimensions.
_EFFECTIVE_DIMENSIONS = 3.2
_STRETCHING_STATES = 2
_POSTERIOR_REACH = 30  # Frames.


@dataclass(frozen=True, kw_only=True, repr=False)
class SearchOptions(Options):
    beam: float = option(10.0, "Width of the search.")
    retry_beam: float = option(40.0, "Width of a second try, if it is wider; 0 for none.")
    careful: bool = option(
        False, "With a lang directory, fail rather than use up the words too early."
    )
    boost_silence: float = option(1.0, "Factor on the likelihood of optional silence.")
    acoustic_scale: float = option(0.1, "Factor on acoustic log-likelihoods.")
    transition_scale: float = option(1.0, "Factor on the cost of where an HMM state leads.")
    self_loop_scale: float = option(0.1, "Factor on the cost of staying in a state or not.")
    fine_boundaries: bool | None = option(
        None, "Place boundaries by all likely paths, to a tenth of a frame. On with a dictionary."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("beam", "boost_silence", "acoustic_scale"):
            require(getattr(self, name) > 0, name, getattr(self, name), "positive")
        for name in ("retry_beam", "transition_scale", "self_loop_scale"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")


class GraphCompiler:
    """Its graphs serve every model that has these states, whatever its probabilities."""

    def __init__(self, tree: Tree, transitions: Transitions, *, careful: bool = False) -> None:
        self._hmms, self._careful = _core.HmmSet(tree, transitions), careful

    def compile(
        self, transducer: _core.Transducer, transcripts: Sequence[Sequence[int]]
    ) -> list[_core.Graph | InputError]:
        """For each transcript its graph, or why it has none."""
        graphs = self._hmms.compile(transducer, transcripts, self._careful, stop_if_abandoned)
        return [InputError(each) if isinstance(each, str) else each for each in graphs]


class BestPath(NamedTuple):
    ids: Ints
    score: float  # The log probability, with the scales applied.
    log_likelihood: float  # Of all the frames, without scales or transitions.
    retried: bool
    phones: list[int]
    bounds: Sequence[float]  # The frame at which each phone starts, then the number of frames.


class GapCosts(NamedTuple):
    """What it costs a path to depart from its transcript, in units of log-likelihood."""

    untyped: float  # Each stretch of speech that the transcript lacks.
    unsaid: float  # Each run of words that is passed over,
    word: float  # and each word in it.
    places: Sequence[float]  # More for a gap before each word, and after the last.
    beam: float = 0.0


def _stay_odds(transitions: Transitions, pauses: Collection[int]) -> Doubles:
    """For each transition-id, the weight of a further frame in its state as boundaries are placed.

    States without a self-loop may stretch then too, which keeps a pause from taking the end of a
    word. A phone with many such states would spread, so together they get a fixed allowance.
    """
    odds = {
        phone: _STRETCHING_STATES
        / max(sum(s.loop < 0 for s in transitions.hmm_shapes[hmm].states), _STRETCHING_STATES)
        for phone, hmm in transitions.topology.hmm_of_phone.items()
        if phone not in pauses
    }
    states = zip(transitions.states, transitions.state_shapes, strict=True)
    by_state = [odds.get(state.phone, 1.0) if shape.loop < 0 else 1.0 for state, shape in states]
    return np.array(by_state)[transitions.by_id.state]


class Search:
    """`boosted` are the phones that `boost_silence` is for."""

    def __init__(self, gmm: GmmHmm, options: SearchOptions, boosted: Collection[int] = ()) -> None:
        self.gmm, self._beams = gmm, [options.beam]
        if options.retry_beam > options.beam:
            self._beams.append(options.retry_beam)
        self._wider_beams = self._beams + [beam for beam in _WIDER_BEAMS if beam > self._beams[-1]]
        transitions, mixtures = gmm
        if options.boost_silence != 1:
            mixtures = mixtures.boosted(transitions.pdfs_of(boosted), options.boost_silence)
        costs = transitions.costs(options.transition_scale, options.self_loop_scale)
        self._decoder = _core.Decoder(
            mixtures.native,
            transitions.by_id,
            np.clip(costs, -1e30, 1e30),
            _stay_odds(transitions, boosted),
            options.acoustic_scale,
        )

    def best_paths(
        self,
        graphs: Sequence[_core.Graph],
        features: Sequence[Floats],
        *,
        widen: bool = False,
        least_beam: float = 0,
    ) -> list[BestPath | InputError]:
        """For each graph its path, or why it has none. `features` are as the model takes them.

        With `widen`, wider beams follow the options' own. None under `least_beam` is tried.
        """
        beams = self._wider_beams if widen else self._beams
        beams = [beam for beam in beams if beam >= least_beam] or [least_beam]
        found = self._decoder.align(graphs, features, beams, stop_if_abandoned)
        return [_to_path(*each, beams[-1]) for each in zip(found, map(len, features), strict=True)]

    def probe(
        self, graph: _core.Graph, features: Floats, pauses: Sequence[int], expected_word: int
    ) -> _core.Probe:
        """Where in the graph's transcript these few seconds belong."""
        found = self._decoder.probe(graph, features, pauses, expected_word, stop_if_abandoned)
        if isinstance(found, str):
            raise InputError(found)
        return found

    def find_gaps(
        self,
        graph: _core.Graph,
        features: Floats,
        filler: Floats,
        lexicon: Lexicon,
        optional: Sequence[tuple[int, int]],
        costs: GapCosts,
    ) -> list[list[int]]:
        """Each gap's first and end frame, and the first and end word that it passes over.

        `filler` has three rows of scores: for a frame inside a gap, at its edge, and in an unknown
        word. The `optional` runs of words are free to pass over.
        """
        pauses = lexicon.optional_silence
        noises = [phone for phone in lexicon.silences if phone not in pauses]
        gaps = self._decoder.find_gaps(
            graph, features, filler, pauses, noises, optional, costs, stop_if_abandoned
        )
        if isinstance(gaps, str):
            raise InputError(gaps)
        return gaps

    def place_boundaries(
        self, path: BestPath, features: Floats, onset_odds: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each boundary's median and deviation over the paths nearby, and each frame's score."""
        scale = _EFFECTIVE_DIMENSIONS / self.gmm.mixtures.dim
        return self._decoder.place_boundaries(
            path.ids, features, onset_odds, scale, _POSTERIOR_REACH, stop_if_abandoned
        )


def _to_path(found: _core.FrameAlignment | str, frames: int, beam: float) -> BestPath | InputError:
    if isinstance(found, str):
        return InputError(found)
    if len(ids := found.ids):
        return BestPath(
            ids, -found.cost, found.log_likelihood, found.retried, found.phones, found.bounds
        )
    within = f"a beam of {beam:g}" if beam < _WIDER_BEAMS[-1] else "any beam"
    return InputError(
        f"No path through the words ends within {frames} frames and {within}. "
        "The transcript may be wrong or too long for the audio."
    )
