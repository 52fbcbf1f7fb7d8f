import contextlib

import numpy as np

import fastfeat
from fastfeat.io.objects.kinds import DECODERS, ENCODERS, compressing_encoder
from fastfeat.io.tables import specifiers
from fastfeat.io.tables.entries import archive_entries
from support.parsers import as_file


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
            list(archive_entries(as_file(data), "a", decoder))


def _archives():
    matrix = np.arange(30, dtype=np.float32).reshape(10, 3)
    values = [matrix, matrix[0].astype(float), np.int32([1, 2]), 3, 0.5, (np.int16([1, 2]), 8000)]
    encoded = [ENCODERS["auto"](value, text) for value in values for text in (False, True)]
    encoded += [compressing_encoder(method)(matrix, False) for method in (2, 3, 5)]
    return [b"".join([b"key ", *parts]) * 2 for parts in (*encoded, ENCODERS["htk"](matrix, False))]


SEEDS = {
    specifier: [b"ark,s,cs:a.ark:12[0:3,:]", b"ark,scp,t:a,b", b"scp,p:cat a |"],
    archive: _archives(),
}
