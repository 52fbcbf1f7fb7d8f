"""One matrix, outside any table."""

import os

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import BOM, StrPath
from fastfeat.io.objects import arrays, scalars
from fastfeat.io.objects.kinds import ENCODERS, plain
from fastfeat.io.streams import Reader, next_byte
from fastfeat.io.tables.entries import Loader, write_object
from fastfeat.io.tables.specifiers import parse_location


def as_location(place: StrPath) -> str:
    """A string is read as in an scp. A path is always a file, whatever its name looks like."""
    if isinstance(place, str):
        return place
    path = os.path.abspath(place)
    location = parse_location(path)
    if location.source != path or not location.is_file:
        raise OptionError(f"Kaldi would not take {path} for a plain file. Rename it.")
    return path


def decode_matrix(file: Reader, text_type: np.dtype[np.generic] = arrays.FLOAT) -> arrays.Array:
    """With the precision that it was stored in."""
    if not scalars.starts_binary(file):
        if next_byte(file) == BOM[:1]:
            file.read(len(BOM))
        return arrays.read_text_array(file, text_type, 2)
    if (matrix := arrays.read_binary_array(file)).ndim != 2:
        raise InputError("Expected a matrix, but this is a vector.")
    return matrix


@public
def read_matrix(source: StrPath, *, allow_pipes: bool = True) -> arrays.Array:
    """Read one Kaldi matrix, such as `final.mat` or the entry `feats.ark:17` of an scp.

    A string may also be `-`, a command that ends in `|`, or end in a range such as `[0:9]`.
    The result is float64 if the matrix was stored so, and else float32.
    """
    return Loader(plain(decode_matrix), allow_pipes).load(as_location(source))


@public
def write_matrix(
    target: StrPath, matrix: ArrayLike, *, binary: bool = True, allow_pipes: bool = True
) -> None:
    """Write one Kaldi matrix to a file, `-` or `| command`. A float64 array stays float64."""
    location = as_location(target)
    if parse_location(location).offset is not None:
        raise OptionError(
            f"{location} is a place inside an archive, where writing would destroy other entries. "
            "Name a file, or use write_table."
        )
    precise = isinstance(matrix, np.ndarray) and matrix.dtype == arrays.DOUBLE
    encoder = ENCODERS["double_matrix" if precise else "matrix"]
    write_object(location, matrix, encoder, not binary, allow_pipes=allow_pipes)
