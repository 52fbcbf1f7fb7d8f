import functools

import numpy as np

from fastfeat.align.engine.search import GraphCompiler, Search, SearchOptions
from fastfeat.align.models.model_dir import read_model_dir
from fastfeat.gmm.model import read_model
from fastfeat.gmm.parser import parse_bytes
from fastfeat.gmm.tree import read_tree
from fastfeat.lexicon.fst import parse_fst, to_transducer
from fastfeat.lexicon.lang import Lang
from support import DATA

TINY = DATA / "tiny"


@functools.cache
def _good():
    return read_model_dir(TINY / "model"), Lang(TINY / "lang")


def _align(model=None, tree=None, transducer=None, phones=None):
    """What parses must also be safe to hand to the core."""
    acoustics, lang = _good()
    model, tree = model or acoustics.gmm, tree or acoustics.tree
    phones = lang.phones if phones is None else phones
    has_phones = phones.issubset(model.transitions.topology.hmm_of_phone)
    if has_phones and model.transitions.fits(tree) and model.mixtures.dim < 100:
        compiler = GraphCompiler(tree, model.transitions, careful=True)
        (graph,) = compiler.compile(transducer or lang.transducer, [[3, 6]])
        if not isinstance(graph, Exception):
            features = np.ones((40, model.mixtures.dim), np.float32)
            Search(model, SearchOptions()).best_paths([graph], [features])


def model(data):
    _align(model=parse_bytes(data, "model", read_model))


def tree(data):
    _align(tree=parse_bytes(data, "tree", read_tree))


def fst(data):
    parsed = parse_fst(data, {}, {})
    _align(transducer=to_transducer(parsed), phones=set(parsed.arcs["input"].tolist()) - {0})


def _read(*names):
    return [(TINY / name).read_bytes() for name in names]


SEEDS = {
    model: _read("model/final.mdl", "text/final.mdl"),
    tree: _read("model/tree", "text/tree"),
    fst: _read("lang/L.fst", "lang/L.txt"),
}


FINDINGS = [(fst, b"\x1f")]
