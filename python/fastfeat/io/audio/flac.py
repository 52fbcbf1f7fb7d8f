"""FLAC, through the decoder in the core."""

from fastfeat import _core
from fastfeat._base.errors import OptionError
from fastfeat.io.audio import tags
from fastfeat.io.audio.decoder import FLOAT32, INT16, Decoder, Frames
from fastfeat.io.audio.window import ByteWindow


class NativeFlac(Decoder):
    def __init__(self, stream: "_core.FlacStream") -> None:
        dtype = INT16 if stream.bits <= 16 else FLOAT32
        super().__init__("flac", stream.rate, stream.channels, dtype)
        self._stream = stream
        self.promised = stream.stated_length or None

    def read_into(self, out: Frames) -> int:
        return self._stream.read_into(out)

    def known_length(self) -> int | None:
        return self._stream.verified_length()

    def seek(self, position: int) -> None:
        self._stream.seek(position)


def _open_stream(window: ByteWindow) -> "_core.FlacStream | None":
    try:
        _core.isa()
    except ValueError as error:  # FASTFEAT_ISA is wrong.
        raise OptionError(str(error)) from None
    return _core.open_flac(window)


def open_flac(window: ByteWindow) -> Decoder:
    window = tags.without_last_tags(window)
    if stream := _open_stream(window):
        return NativeFlac(stream)
    from fastfeat.io.audio.sndfile import open_with_libraries

    return open_with_libraries(window, "flac")


def open_bare_frames(window: ByteWindow) -> Decoder | None:
    """A stream that was tuned in to midway, if that is what this is."""
    if not (stream := _open_stream(window)):
        return None
    decoder = NativeFlac(stream)
    decoder.flaws.append("is FLAC without its header; using it from its first whole frame")
    return decoder
