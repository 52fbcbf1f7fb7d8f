import contextlib

import numpy as np

import fastfeat
from fastfeat.io.cmvn_files import decode_cmvn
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
    # Any archive is wrong for most kinds, so the verdict is that of the kind that its key names.
    kind = data.partition(b" ")[0].decode(errors="replace")
    list(archive_entries(as_file(data), "a", DECODERS.get(kind, DECODERS["auto"])))


def cmvn(data):
    decode_cmvn(as_file(data))


def _archives():
    matrix = np.arange(30, dtype=np.float32).reshape(10, 3)
    values = {
        "matrix": matrix,
        "double_vector": matrix[0].astype(float),
        "int_vector": np.int32([1, 2]),
        "int": 3,
        "float": 0.5,
        "wav": (np.int16([1, 2]), 8000),
        "htk": matrix,
    }
    entries = [
        (k, ENCODERS[k](value, text)) for k, value in values.items() for text in (False, True)
    ]
    entries += [("auto", compressing_encoder(method)(matrix, False)) for method in (2, 3, 5)]
    return [b"".join([kind.encode(), b" ", *parts]) * 2 for kind, parts in entries]


SEEDS = {
    specifier: [b"ark,s,cs:a.ark:12[0:3,:]", b"ark,scp,t:a,b", b"scp,p:cat a |"],
    archive: _archives(),
    cmvn: [
        b" [ 1 2\n 3 0 ]",
        b'{"mean_stat": [1], "var_stat": [3], "frame_num": 2}',
        b"<Nnet> <AddShift> 1 1 [ -1 ] <Rescale> 1 1 [ 2 ]",
    ],
}
