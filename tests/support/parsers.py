"""Every parser of ours as a function of bytes, with valid inputs to start from.

On any input, each may raise only a FastfeatError.
"""

import contextlib
import functools
import io
import warnings

import numpy as np

import fastfeat
from fastfeat.gmm.model import Model
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.tree import Tree
from fastfeat.io.audio.reading import decode_audio
from fastfeat.io.objects.kinds import DECODERS, ENCODERS, compressing_encoder
from fastfeat.io.tables import specifiers
from fastfeat.io.tables.entries import archive_entries
from fastfeat.lexicon.fst import parse_fst
from fastfeat.lexicon.lang import to_lexicon
from support import DATA, SAMPLE

TINY = DATA / "tiny"


def _file(data):
    return io.BufferedReader(io.BytesIO(data))


def specifier(data):
    text = data.decode(errors="surrogateescape")
    if part := specifiers.parse_location(text).part:
        specifiers.part_slices(part, (9, 9))
    for parse in (specifiers.parse_rspecifier, specifiers.parse_wspecifier):
        with contextlib.suppress(fastfeat.OptionError):
            parse(text)


def archive(data):
    for decoder in DECODERS.values():
        with contextlib.suppress(fastfeat.FastfeatError):
            list(archive_entries(_file(data), "a", decoder))


def wav(data):
    if data.startswith((b"RIF", b"RF64")):  # Other formats are libsndfile's to parse.
        decode_audio(_file(data), "a", in_archive=False)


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
    return Tree(Parser(_file((TINY / "model/tree").read_bytes())))


def model(data):
    _align(model=Model(Parser(_file(data))))


def tree(data):
    _align(tree=Tree(Parser(_file(data))))


def fst(data):
    parsed = parse_fst(data, {}, {})
    _align(lexicon=to_lexicon(parsed, []), phones=set(parsed.arcs["input"].tolist()) - {0})


def _archives():
    matrix = np.arange(30, dtype=np.float32).reshape(10, 3)
    values = [matrix, matrix[0].astype(float), np.int32([1, 2]), 3, 0.5, (np.int16([1, 2]), 8000)]
    encoded = [ENCODERS["auto"](value, text) for value in values for text in (False, True)]
    encoded += [compressing_encoder(method)(matrix, False) for method in (2, 3, 5)]
    return [b"".join([b"key ", *parts]) * 2 for parts in (*encoded, ENCODERS["htk"](matrix, False))]


def _read(*names):
    return [(TINY / name).read_bytes() for name in names]


_WAV = SAMPLE.read_bytes()[:200]
SEEDS = {
    specifier: [b"ark,s,cs:a.ark:12[0:3,:]", b"ark,scp,t:a,b", b"scp,p:cat a |"],
    archive: _archives(),
    wav: [_WAV, _WAV[:20] + b"\3" + _WAV[21:34] + b"\x20" + _WAV[35:]],
    model: _read("model/final.mdl", "text/final.mdl"),
    tree: _read("model/tree", "text/tree"),
    fst: _read("lang/L.fst", "lang/L.txt"),
}


def survives(parser, data):
    """Whether the input parsed. Any warning but ours is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", fastfeat.FastfeatWarning)
        try:
            parser(data)
        except fastfeat.FastfeatError:
            return False
    return True
