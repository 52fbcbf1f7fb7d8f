"""A model, a tree and a lang directory, checked against one another and ready to search."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.declared import Options, option, require
from fastfeat._base.errors import InputError
from fastfeat.features.engine import isa
from fastfeat.gmm.model import Model
from fastfeat.gmm.parser import parse_file
from fastfeat.gmm.tree import Tree
from fastfeat.io.objects.scalars import Ints
from fastfeat.lexicon.lang import Lang, read_symbols
from fastfeat.postprocess.matrices import Floats


@dataclass(frozen=True, kw_only=True, repr=False)
class SearchOptions(Options):
    beam: float = option(10.0, "Width of the search.")
    retry_beam: float = option(40.0, "Width of a second try, if it is wider; 0 for none.")
    careful: bool = option(False, "Fail rather than use up the transcript too early.")
    boost_silence: float = option(1.0, "Factor on the likelihood of optional silence.")
    acoustic_scale: float = option(0.1, "Factor on acoustic log-likelihoods.")
    transition_scale: float = option(1.0, "Factor on the cost of where an HMM state leads.")
    self_loop_scale: float = option(0.1, "Factor on the cost of staying in a state or not.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("beam", "boost_silence", "acoustic_scale"):
            require(getattr(self, name) > 0, name, getattr(self, name), "positive")
        for name in ("retry_beam", "transition_scale", "self_loop_scale"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")


class BestPath(NamedTuple):
    ids: Ints
    score: float
    retried: bool


def _check_phones(path: Path, model: Model, lang: Lang) -> None:
    problem = None
    if (table := path.with_name("phones.txt")).is_file():
        theirs, ours = read_symbols(table), lang.phone_ids
        # Symbols for disambiguation depend on the lexicon, and mean nothing to the model.
        differing = [n for n in (*ours, *theirs) if n[0] != "#" and ours.get(n) != theirs.get(n)]
        problem = f"their phones.txt differ in {differing[0]}" if differing else None
    if not problem and (unknown := lang.phones - model.transitions.topology_of_phone.keys()):
        problem = f"the model has no phone {lang.phone_names[min(unknown)]}"
    if problem:
        raise InputError(f"{path} and {lang.folder} do not belong together: {problem}.")


class Search:
    def __init__(self, path: Path, lang: Lang, options: SearchOptions) -> None:
        isa()
        self.model = model = parse_file(path, Model)
        self._lang, self._options = lang, options
        tree, transitions = parse_file(path.with_name("tree"), Tree), model.transitions
        if tree.num_pdfs != model.num_pdfs or not tree.fits(transitions):
            raise InputError(
                f"{path} and the tree beside it do not belong together: the tree's {tree.num_pdfs} "
                f"pdfs are not the model's {model.num_pdfs}."
            )
        _check_phones(path, model, lang)
        constants = model.constants.copy()
        for pdf in transitions.pdfs_of(lang.optional_silence):
            constants[model.gaussians_of(pdf)] += np.log(options.boost_silence)
        costs = transitions.costs(options.transition_scale, options.self_loop_scale).clip(
            -1e30, 1e30
        )
        self._decoder = _core.Decoder(
            tree, transitions, costs, model.first_gaussians, constants, model.weights
        )

    def __call__(self, features: Floats, words: list[int]) -> BestPath:
        """`features` are as the model takes them."""
        options = self._options
        beams = options.beam, options.retry_beam
        try:
            found = self._decoder.align(
                self._lang.lexicon, words, features, options.acoustic_scale, *beams, options.careful
            )
        except ValueError as error:
            raise InputError(str(error)) from None
        if not found:
            raise InputError(
                f"No path through the {len(words)} words ends within {len(features)} frames and a "
                f"beam of {max(beams):g}. The transcript may be wrong or too long for the audio."
            )
        return BestPath(found[0], -found[1], found[2])
