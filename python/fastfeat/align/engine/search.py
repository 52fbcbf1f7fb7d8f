"""Compiles transcripts into graphs, and finds the best paths through them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.declared import Options, option, require
from fastfeat._base.errors import InputError
from fastfeat.corpus.runner import stop_if_abandoned
from fastfeat.gmm.model import GmmHmm
from fastfeat.gmm.transitions import Transitions
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.matrices import Floats

# The last prunes nothing.
_WIDER_BEAMS = (160.0, 640.0, 1e30)


@dataclass(frozen=True, kw_only=True, repr=False)
class SearchOptions(Options):
    beam: float = option(10.0, "Width of the search.")
    retry_beam: float = option(40.0, "Width of a second try, if it is wider; 0 for none.")
    careful: bool = option(False, "Fail rather than use up the transcript too early.")
    boost_silence: float = option(1.0, "Factor on the likelihood of optional silence.")
    acoustic_scale: float = option(0.1, "Factor on acoustic log-likelihoods.")
    transition_scale: float = option(1.0, "Factor on the cost of where an HMM state leads.")
    self_loop_scale: float = option(0.1, "Factor on the cost of staying in a state or not.")
    fine_boundaries: bool = option(False, "Place boundaries to a tenth of a frame.")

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


class Leeway(NamedTuple):
    """How freely a path may depart from its transcript, in units of log-likelihood."""

    foreign_misfit: float  # By how much a frame of other speech fits worse than the best pdf.
    gap_price: float  # Of each departure.
    beam: float


class Search:
    """`boosted` are the phones that `boost_silence` is for. `widen` tries ever wider beams."""

    def __init__(
        self,
        model: GmmHmm,
        options: SearchOptions,
        boosted: Collection[int] = (),
        *,
        widen: bool = False,
    ) -> None:
        self._beams = [options.beam]
        for beam in (options.retry_beam, *(_WIDER_BEAMS if widen else ())):
            if beam > self._beams[-1]:
                self._beams.append(beam)
        mixtures = model.mixtures
        if options.boost_silence != 1:
            mixtures = mixtures.boosted(model.transitions.pdfs_of(boosted), options.boost_silence)
        costs = model.transitions.costs(options.transition_scale, options.self_loop_scale)
        self._decoder = _core.Decoder(
            mixtures.native,
            model.transitions.by_id,
            np.clip(costs, -1e30, 1e30),
            options.acoustic_scale,
            self._beams,
            options.fine_boundaries,
        )

    def best_paths(
        self, graphs: Sequence[_core.Graph], features: Sequence[Floats]
    ) -> list[BestPath | InputError]:
        """For each graph its path, or why it has none. `features` are as the model takes them."""
        found = self._decoder.align(graphs, features, stop_if_abandoned)
        return list(map(self._to_path, found, features))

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
        pauses: Sequence[int],
        leeway: Leeway,
    ) -> _core.GapSurvey:
        """Where no word is said, on a path that may pass over both words and speech."""
        survey = self._decoder.find_gaps(graph, features, pauses, leeway, stop_if_abandoned)
        if isinstance(survey, str):
            raise InputError(survey)
        return survey

    def _to_path(
        self, found: _core.FrameAlignment | str, features: Floats
    ) -> BestPath | InputError:
        if isinstance(found, str):
            return InputError(found)
        if len(ids := found.ids):
            bounds: Sequence[float] = found.bounds
            if shifts := found.shifts:
                bounds = [
                    round(frame + shift, 1) for frame, shift in zip(bounds, shifts, strict=True)
                ]
            return BestPath(
                ids, -found.cost, found.log_likelihood, found.retried, found.phones, bounds
            )
        widest = self._beams[-1]
        within = f"a beam of {widest:g}" if widest < _WIDER_BEAMS[-1] else "any beam"
        return InputError(
            f"No path through the words ends within {len(features)} frames and {within}. "
            "The transcript may be wrong or too long for the audio."
        )
