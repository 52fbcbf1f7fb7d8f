"""The kinds of object that a table can hold, with one way to read and one to write each."""

import functools
import io
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfeat._base.declared import one_of
from fastfeat._base.errors import InputError
from fastfeat.features.scale import FULL_SCALE, Scale, implied_scale
from fastfeat.io.audio.clip import Audio
from fastfeat.io.objects import arrays, scalars
from fastfeat.io.objects.arrays import DOUBLE, FLOAT, Array
from fastfeat.io.objects.compressed import encode_compressed
from fastfeat.io.streams import Reader, cut_short, next_byte, skip_spaces

# (file, its name for warnings, whether other entries may follow) -> object
Decoder = Callable[[Reader, str, bool], Any]
# (object, whether to write text) -> buffers
Encoder = Callable[[Any, bool], list[Any]]

_RANKS = {1: "vector", 2: "matrix"}


def _decode_audio(file: Reader, name: str, in_archive: bool) -> Audio:
    from fastfeat.io.audio.reading import decode_audio  # Most tools read no audio.

    return decode_audio(file, name, in_archive)


def _array_decoder(rank: int, dtype: np.dtype[Any]) -> Decoder:
    usual = rank == 2 and dtype == FLOAT

    def decode(file: Reader, name: str, in_archive: bool) -> Array:
        if usual and (matrix := arrays.read_usual_matrix(file)) is not None:
            return matrix
        if not scalars.starts_binary(file):
            return arrays.read_text_array(file, dtype, rank)
        array = arrays.read_binary_array(file)
        if array.ndim != rank:
            raise InputError(f"Expected a {_RANKS[rank]}, but this is a {_RANKS[array.ndim]}.")
        return as_array(array, rank, dtype)

    return decode


def _decode_any(file: Reader, name: str, in_archive: bool) -> Any:
    if (matrix := arrays.read_usual_matrix(file)) is not None:
        return matrix
    if not (start := file.peek(1)):
        raise cut_short()
    if scalars.starts_binary(file):
        if next_byte(file) != b"\4":
            return arrays.read_binary_array(file)
        return _or_name_the_kind(scalars.read_marked_ints, file)
    # A file of its own that starts like no text object can only be audio.
    if start.startswith(b"R") or not (in_archive or start.lstrip()[:1] in b"[-0123456789"):
        return _or_name_the_kind(lambda file: _decode_audio(file, name, in_archive), file)
    if skip_spaces(file, b" \t") == b"[":
        return arrays.read_text_array(file, FLOAT, None)
    return _or_name_the_kind(scalars.read_int_vector, file)


def _or_name_the_kind(read: Callable[[Reader], Any], file: Reader) -> Any:
    try:
        return read(file)
    except InputError as error:
        raise InputError(
            f"{error} For single numbers, tokens or HTK features, pass `kind`."
        ) from None


def plain(read: Callable[[Reader], Any]) -> Decoder:
    return lambda file, name, in_archive: read(file)


DECODERS: dict[str, Decoder] = {
    "auto": _decode_any,
    "matrix": _array_decoder(2, FLOAT),
    "double_matrix": _array_decoder(2, DOUBLE),
    "vector": _array_decoder(1, FLOAT),
    "double_vector": _array_decoder(1, DOUBLE),
    "int_vector": plain(scalars.read_int_vector),
    "int": plain(functools.partial(scalars.read_number, kind=int)),
    "float": plain(functools.partial(scalars.read_number, kind=float)),
    "double": plain(functools.partial(scalars.read_number, kind=float)),
    "token": plain(scalars.read_token),
    "token_vector": plain(scalars.read_tokens),
    "wav": _decode_audio,
    "htk": plain(arrays.read_htk),
}


def as_array(value: Any, rank: int, dtype: np.dtype[Any]) -> Array:
    array = _numbers(value)
    if array.ndim != rank:
        raise InputError(
            f"Expected a {_RANKS.get(rank, 'number')}, but got the shape {array.shape}."
        )
    if array.dtype == dtype and array.flags.c_contiguous:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype, order="C")


def _numbers(value: Any) -> Array:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The value cannot be made into an array: {error}") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"Expected real numbers, but got {type(value).__name__} of {array.dtype}.")
    return array


def _array_encoder(rank: int, dtype: np.dtype[Any]) -> Encoder:
    return lambda value, text: arrays.encode_array(as_array(value, rank, dtype), text)


def _float_encoder(dtype: np.dtype[Any]) -> Encoder:
    return lambda value, text: scalars.encode_float(float(as_array(value, 0, dtype)), text, dtype)


def htk_encoder(parameter_kind: int, shift_ms: float = 10) -> Encoder:
    return lambda value, text: arrays.encode_htk(
        as_array(value, 2, FLOAT), parameter_kind, shift_ms
    )


def _encode_int_vector(value: Any, text: bool) -> list[Any]:
    if (values := scalars.to_ints(_numbers(value))).ndim != 1:
        raise InputError(f"Expected a vector of integers, but got the shape {values.shape}.")
    return scalars.encode_int_vector(values, text)


def _encode_audio(value: Any, text: bool) -> list[Any]:
    from fastfeat.io.audio.wav import encode_wav

    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], numbers.Real)):
        raise InputError("Audio is written from a pair: (samples, sample_rate).")
    samples = _numbers(value[0])
    is_bare = samples.dtype.kind == "f" and not isinstance(value, Audio)
    if is_bare and implied_scale(samples.ravel()) is Scale.UNIT:  # It would round to silence.
        samples = samples * np.float32(FULL_SCALE)
    return encode_wav(samples, value[1])  # type: ignore[arg-type]


def _kind_of(value: Any) -> str:
    if isinstance(value, str):
        return "token"
    if isinstance(value, list | tuple) and value:
        if all(isinstance(each, str) for each in value):
            return "token_vector"
        if isinstance(value, Audio) or (
            isinstance(value, tuple) and np.ndim(value[0]) > np.ndim(value[-1])
        ):
            return "wav"
    array = _numbers(value)
    if array.ndim > 2:
        raise InputError(f"Kaldi has no object with the shape {array.shape}.")
    if array.dtype.kind != "f":
        return ("int", "int_vector", "matrix")[array.ndim]
    # Python's own floats say nothing of the precision that is wanted; arrays do.
    precise = array.dtype == DOUBLE and isinstance(value, np.ndarray)
    kinds = (
        ("double", "double_vector", "double_matrix") if precise else ("float", "vector", "matrix")
    )
    return kinds[array.ndim]


ENCODERS: dict[str, Encoder] = {
    "auto": lambda value, text: ENCODERS[_kind_of(value)](value, text),
    "matrix": _array_encoder(2, FLOAT),
    "double_matrix": _array_encoder(2, DOUBLE),
    "vector": _array_encoder(1, FLOAT),
    "double_vector": _array_encoder(1, DOUBLE),
    "int_vector": _encode_int_vector,
    "int": scalars.encode_int,
    "float": _float_encoder(FLOAT),
    "double": _float_encoder(DOUBLE),
    "token": lambda value, text: [scalars.encode_token(value), b"\n"],
    "token_vector": lambda value, text: [*(scalars.encode_token(v) + b" " for v in value), b"\n"],
    "wav": _encode_audio,
    "htk": htk_encoder(arrays.HTK_USER),
}


def decoder_for(kind: str | Decoder) -> Decoder:
    if callable(kind):
        return kind
    one_of("kind", kind, DECODERS)
    return DECODERS[kind]


def compressing_encoder(method: int) -> Encoder:
    def encode(value: Any, text: bool) -> list[Any]:
        buffers = encode_compressed(as_array(value, 2, FLOAT), method)
        if not text:
            return buffers
        # As in Kaldi, the text shows the values that compression leaves.
        return arrays.encode_array(decode_buffers(buffers), text)

    return encode


def decode_buffers(buffers: list[Any]) -> Any:
    """The object that an encoder's output would be read back as."""
    return _decode_any(Reader(io.BytesIO(b"".join(buffers))), "", True)
