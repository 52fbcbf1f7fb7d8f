"""Global CMVN files of Kaldi, WeNet and FunASR, all read as Kaldi's statistics."""

import io
import json
import re

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, without_bom
from fastfeat.io.matrix_files import as_location, decode_matrix
from fastfeat.io.objects import arrays
from fastfeat.io.objects.arrays import Array
from fastfeat.io.objects.kinds import plain
from fastfeat.io.streams import Reader, next_byte
from fastfeat.io.tables.entries import Loader

MAX_TEXT_BYTES = 1 << 24


def _statistics(sums: Array, squares: Array, count: float) -> Array:
    if sums.ndim != 1 or sums.shape != squares.shape:
        raise InputError("The means and the variances are not two lists of one length.")
    return np.array([[*sums, count], [*squares, 0.0]])


def _from_wenet(text: bytes) -> Array:
    try:
        fields = json.loads(text)
        sums, squares = (np.array(fields[name], float) for name in ("mean_stat", "var_stat"))
        count = float(fields["frame_num"])
    except KeyError as error:
        raise InputError(f"WeNet's CMVN file needs the field {error}.") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"This is not WeNet's JSON of CMVN statistics: {error}.") from None
    return _statistics(sums, squares, count)


def _nnet_vector(text: bytes, component: str) -> Array:
    _, _, rest = text.partition(f"<{component}>".encode())
    if not (found := re.match(rb"[^\[]*\[([^\]]*)\]", rest)):
        raise InputError(f"FunASR's am.mvn needs <{component}> with its values in brackets.")
    return np.array(arrays.parse_numbers(found[1].split(), float))


def _from_funasr(text: bytes) -> Array:
    """The file says (x + shift) * scale, which the statistics of one frame can say too."""
    mean, scale = -_nnet_vector(text, "AddShift"), _nnet_vector(text, "Rescale")
    if len(mean) != len(scale) or not (scale > 0).all():
        raise InputError("<AddShift> and <Rescale> need as many values, and positive scales.")
    with np.errstate(all="ignore"):
        return _statistics(mean, mean**2 + scale**-2, 1)


def _from_text(text: bytes) -> Array:
    if not text:
        raise InputError("The file is empty: it holds no CMVN statistics.")
    if text.startswith(b"{"):
        return _from_wenet(text)
    if text.startswith(b"<"):
        return _from_funasr(text)
    if text.startswith(b"["):
        return decode_matrix(Reader(io.BytesIO(text)), arrays.DOUBLE)
    raise InputError(
        f"Expected Kaldi's matrix, WeNet's JSON or FunASR's am.mvn, but found {text[:20]!r}. "
        "Save text as UTF-8. For a table of statistics, use read_table."
    )


def decode_cmvn(file: Reader) -> Array:
    if next_byte(file) == b"\0":
        stats = decode_matrix(file)
    else:
        stats = _from_text(without_bom(file.read(MAX_TEXT_BYTES)).lstrip())
    if len(stats) != 2 or stats.shape[1] < 2:
        raise InputError(f"CMVN statistics have the shape (2, dim + 1), not {stats.shape}.")
    if not (np.isfinite(stats).all() and stats[0, -1] > 0):
        raise InputError("The CMVN statistics count no frames, or are not finite.")
    return stats.astype(np.float64)


@public
def read_cmvn(source: StrPath, *, allow_pipes: bool = True) -> Array:
    """Read global CMVN as the statistics that `apply_cmvn` takes: float64, (2, dim + 1).

    The file is Kaldi's global.cmvn, WeNet's JSON or FunASR's am.mvn, told by its content.
    WeNet and FunASR apply theirs with `norm_vars=True`.
    """
    return Loader(plain(decode_cmvn), allow_pipes).load(as_location(source))
