"""FLAC, through the decoder in the core."""

from fastfeat import _core
from fastfeat._base.instruction_set import isa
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


def bits_per_sample(start: bytes) -> int:
    """Read it from a file's first 22 bytes (RFC 9639, section 8.2). It is 0 if they are no FLAC."""
    if not start.startswith(b"fLaC"):
        return 0
    return (int.from_bytes(start[20:22], "big") >> 4 & 31) + 1


def _open_natively(window: ByteWindow) -> Decoder | None:
    isa()  # Raises if FASTFEAT_ISA is wrong.
    return NativeFlac(stream) if (stream := _core.open_flac(window)) else None


def open_flac(window: ByteWindow) -> Decoder:
    window = tags.without_last_tags(window)
    if decoder := _open_natively(window):
        return decoder
    from fastfeat.io.audio.sndfile import open_with_libraries

    return open_with_libraries(window, "flac")


def open_bare_frames(window: ByteWindow) -> Decoder | None:
    """A stream that was tuned in to midway, if that is what this is."""
    if decoder := _open_natively(window):
        decoder.flaws.append("is FLAC without its header; using it from its first whole frame")
    return decoder
