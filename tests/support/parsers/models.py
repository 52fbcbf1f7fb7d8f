import contextlib
import functools

import numpy as np

import fastfeat
from fastfeat.gmm.model import Model
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.tree import Tree
from fastfeat.lexicon.fst import parse_fst
from fastfeat.lexicon.lang import to_lexicon
from support import DATA
from support.parsers import as_file

TINY = DATA / "tiny"


@functools.cache
def _aligner():
    return fastfeat.Aligner(TINY / "model", TINY / "lang")


def _align(model=None, tree=None, lexicon=None, phones=None):
    """What parses must also be safe to hand to the core."""
    good = _aligner()
    model, tree = model or good._search.model, tree or _good_tree()
    phones = good._lang.phones if phones is None else phones
    has_phones = phones.issubset(model.transitions.topology_of_phone)
    if has_phones and tree.fits(model.transitions) and model.dim < 100:
        costs = model.transitions.costs(1, 0.1)
        tables = (model.first_gaussians, model.constants, model.weights)
        decoder = fastfeat._core.Decoder(tree, model.transitions, costs, *tables)
        features = np.ones((40, model.dim), np.float32)
        with contextlib.suppress(ValueError):  # Its refusals, which Search translates.
            decoder.align(lexicon or good._lang.lexicon, [3, 6], features, 0.1, 10, 40, True)


@functools.cache
def _good_tree():
    return Tree(Parser(as_file((TINY / "model/tree").read_bytes())))


def model(data):
    _align(model=Model(Parser(as_file(data))))


def tree(data):
    _align(tree=Tree(Parser(as_file(data))))


def fst(data):
    parsed = parse_fst(data, {}, {})
    _align(lexicon=to_lexicon(parsed, []), phones=set(parsed.arcs["input"].tolist()) - {0})


def _read(*names):
    return [(TINY / name).read_bytes() for name in names]


SEEDS = {
    model: _read("model/final.mdl", "text/final.mdl"),
    tree: _read("model/tree", "text/tree"),
    fst: _read("lang/L.fst", "lang/L.txt"),
}


FINDINGS = [(fst, b"\x1f")]
