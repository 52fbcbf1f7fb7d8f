"""Every audio codec but 16-bit WAV, through soundfile. Imported only when one is met."""

from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from fastfeat._base.errors import InputError

_FIT_IN_INT16 = ("PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW")
_SAMPLES_AT_ONCE = 1 << 18
_UNRECOGNISED_FORMAT = 1
_UNKNOWN_LENGTH = 1 << 40


class _ForwardOnly(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile seeks after every read, which in FLAC is slow, or fails without a length.
        return False


def sample_type(subtype: str | None) -> str:
    return "int16" if subtype in _FIT_IN_INT16 else "float32"


def _refusal(error: Any) -> InputError:
    if error.code == _UNRECOGNISED_FORMAT:
        return InputError(
            "This is not a recognised audio format. Convert it to WAV or FLAC, or read it "
            "through a pipe such as `ffmpeg -i FILE -f wav - |`."
        )
    return InputError(f"The audio is damaged or unsupported: {error.error_string}")


def decode(source: BinaryIO | str, **layout: Any) -> tuple[NDArray[Any], int, bool]:
    """(frames, channels) on the int16 scale, the rate, and whether all promised frames came."""
    try:
        with _ForwardOnly(source, **layout) as file:
            dtype, channels = sample_type(file.subtype), file.channels
            decoded = bytearray()
            block = np.empty((max(_SAMPLES_AT_ONCE // channels, 1), channels), dtype)
            while frames := file.buffer_read_into(block, dtype):
                decoded += block[:frames].data
            samples = np.frombuffer(decoded, dtype).reshape(-1, channels)
            whole = file.format != "FLAC" or not len(samples) < file.frames < _UNKNOWN_LENGTH
            rate = file.samplerate
    except soundfile.LibsndfileError as error:
        raise _refusal(error) from None
    if dtype == "float32":
        with np.errstate(all="ignore"):
            samples *= 32768
    return samples, rate, whole


def sample_rate(source: BinaryIO | str) -> int:
    try:
        with soundfile.SoundFile(source) as file:
            return file.samplerate
    except soundfile.LibsndfileError as error:
        raise _refusal(error) from None
