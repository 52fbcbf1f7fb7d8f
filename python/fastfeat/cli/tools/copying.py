"""The tools that copy or measure features, matrices and vectors."""

from typing import Annotated

import numpy as np

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, OptionError
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import copy, map_table, refuse_as_output, side_table
from fastfeat.io.objects import scalars
from fastfeat.io.objects.arrays import Array, read_sphinx
from fastfeat.io.objects.kinds import DECODERS, ENCODERS, compressing_encoder, plain
from fastfeat.io.tables.entries import write_object
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import is_table

Binary = Annotated[bool, "Write a single file in binary. For a table, use ark,t: instead."]
Scale = Annotated[float, "Multiply by this."]


@tool()
def copy_feats(
    console: Console,
    source: str,
    target: str,
    *,
    binary: Binary = True,
    compress: Annotated[bool, "Write compressed matrices."] = False,
    compression_method: Annotated[int, "Kaldi's method, from 1 (automatic) to 7."] = 1,
    htk_in: Annotated[bool, "Read HTK features."] = False,
    sphinx_in: Annotated[bool, "Read Sphinx features."] = False,
    write_num_frames: Annotated[str, "Table to write each utterance's length to."] = "",
) -> int:
    """Copy a table of features, or one matrix, perhaps to another format."""
    decoder = (
        plain(read_sphinx) if sphinx_in and not htk_in else DECODERS["htk" if htk_in else "matrix"]
    )
    encoder = ENCODERS["matrix"]
    if compress:
        encoder = compressing_encoder(whole_number("compression_method", compression_method, 1, 7))
    if not write_num_frames:
        return copy(console, source, target, decoder, encoder, binary=binary)
    with side_table(write_num_frames, "int", source) as write_length:

        def count(key: str, features: Array) -> Array:
            write_length(key, len(features))
            return features

        map_table(console, source, target, count, decoder, encoder)
    return console.finish()


@tool()
def copy_matrix(
    console: Console,
    source: str,
    target: str,
    *,
    binary: Binary = True,
    scale: Scale = 1.0,
    apply_log: Annotated[bool, "Then take the log, with a floor of 1e-20."] = False,
    apply_exp: Annotated[bool, "Then take the exponential."] = False,
    apply_softmax_per_row: Annotated[bool, "Then take each row's softmax."] = False,
    apply_power: Annotated[float, "Lastly, raise to this power."] = 1.0,
) -> int:
    """Copy a table of matrices, or one matrix."""
    if apply_log + apply_exp + apply_softmax_per_row > 1:
        raise OptionError("Give only one of `apply_log`, `apply_exp` and `apply_softmax_per_row`.")

    def change(matrix: Array) -> Array:
        with np.errstate(all="ignore"):
            matrix = matrix * np.float32(scale)
            if apply_log:
                matrix = np.log(np.maximum(matrix, np.float32(1e-20)))
            elif apply_exp:
                matrix = np.exp(matrix)
            elif apply_softmax_per_row and matrix.size:
                matrix = np.exp(matrix - matrix.max(axis=1, keepdims=True))
                matrix /= matrix.sum(axis=1, keepdims=True)
            return matrix ** np.float32(apply_power) if apply_power != 1 else matrix

    return copy(console, source, target, "matrix", ENCODERS["matrix"], binary=binary, change=change)


@tool()
def copy_vector(
    console: Console,
    source: str,
    target: str,
    *,
    binary: Binary = True,
    scale: Scale = 1.0,
    change_dim: Annotated[int, "Cut or pad with zeros to this length, if it is 0 or more."] = -1,
) -> int:
    """Copy a table of vectors, or one vector."""
    whole_number("change_dim", change_dim, -(1 << 31), 1 << 28)

    def change(vector: Array) -> Array:
        if change_dim >= 0:
            vector = np.pad(vector[:change_dim], (0, max(change_dim - len(vector), 0)))
        return vector * np.float32(scale)

    return copy(console, source, target, "vector", ENCODERS["vector"], binary=binary, change=change)


@tool()
def copy_int_vector(console: Console, source: str, target: str, *, binary: Binary = True) -> int:
    """Copy a table of integer vectors, such as alignments, or one vector."""
    if is_table(source):
        return copy(console, source, target, "int_vector", ENCODERS["int_vector"])
    decoder = plain(lambda file: scalars.read_packed_ints(file, scalars.starts_binary(file)))
    return copy(console, source, target, decoder, scalars.encode_packed_ints, binary=binary)


@tool()
def feat_to_dim(console: Console, feats_rspecifier: str, target: str) -> None:
    """Write each utterance's dimension to a table, or the first one's to a file such as -."""
    if is_table(target):
        return map_table(
            console, feats_rspecifier, target, lambda _, m: m.shape[1], encoder=ENCODERS["int"]
        )
    refuse_as_output(target, feats_rspecifier)
    with read_table(feats_rspecifier, kind="matrix", allow_pipes=True) as entries:
        if not (first := next(entries, None)):
            raise InputError(f"{feats_rspecifier} holds no features.")
    return write_object(target, str(first[1].shape[1]), ENCODERS["token"])


@tool()
def feat_to_len(console: Console, feats_rspecifier: str, length_wspecifier: str = "") -> None:
    """Write each utterance's number of frames to a table, or print their total."""
    if length_wspecifier:
        map_table(
            console,
            feats_rspecifier,
            length_wspecifier,
            lambda _, m: len(m),
            encoder=ENCODERS["int"],
        )
    else:
        total = sum(
            len(matrix)
            for _, matrix in read_table(feats_rspecifier, kind="matrix", allow_pipes=True)
        )
        write_object("-", str(total), ENCODERS["token"])
