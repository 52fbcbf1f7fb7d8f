import contextlib
import io

import numpy as np

import fastfeat
from fastfeat.compat import kaldiio
from fastfeat.compat.kaldiio import _places


def kaldiio_archive(data):
    with contextlib.suppress(fastfeat.FastfeatError):
        list(kaldiio.load_ark(io.BytesIO(data), ">"))
    list(kaldiio.load_ark(io.BytesIO(data)))


def kaldiio_script(data):
    for _, place in _places.scp_lines(io.BytesIO(data), None):
        _places.parse_place(place)


def kaldiio_specifier(data):
    _places.parse_specifier(data.decode(errors="surrogateescape"), heeded="t")


def _archive(value, **options):
    kaldiio.save_ark(file := io.BytesIO(), {"a": value, "b": value}, **options)
    return file.getvalue()


_MATRIX = np.arange(30, dtype=np.float32).reshape(10, 3)
_VALUES = (_MATRIX, _MATRIX[0].astype(float), np.int32([1, 2]), (8000, np.int16([1, 2])))

SEEDS = {
    kaldiio_archive: [
        *(_archive(value, text=text) for value in _VALUES for text in (False, True)),
        *(_archive(_MATRIX, compression_method=method) for method in (2, 3, 5)),
        _archive(_MATRIX, write_function="numpy"),
    ],
    kaldiio_script: [b"a x.ark:12[0:3,:]\nb cat b.wav |\n"],
    kaldiio_specifier: [b"ark,scp,t:a,b"],
}
