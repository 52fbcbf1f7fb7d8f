"""NIST SPHERE: plain samples, or compressed with shorten."""

import re

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.io.audio import tags
from fastfeat.io.audio.decoder import INT16, Decoder, Frames, check_shorten_expansion
from fastfeat.io.audio.pcm import Coding, PcmDecoder, PcmLayout
from fastfeat.io.audio.window import ByteWindow

MAGIC = b"NIST_1A"

_SIZE_LINE = re.compile(MAGIC + rb"\s+(\d{1,7})\s")
_FIELD = re.compile(r"^(\w+)[ \t]+-(?:i|r|s\d+)[ \t]+(\S+)", re.MULTILINE)
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(\.0*)?")
_CODINGS: dict[str, Coding] = {
    "pcm": "signed",
    "ulaw": "mu-law",
    "mu-law": "mu-law",
    "alaw": "A-law",
}
_MOST_PADDING = 1 << 14


class SphereHeader:
    def __init__(self, size: int, fields: dict[str, str]) -> None:
        self.size, self.fields = size, fields

    def number(self, name: str) -> int | None:
        if name not in self.fields:
            return None
        if not (found := _WHOLE_NUMBER.fullmatch(self.fields[name])):
            raise InputError(f"The SPHERE header is corrupt: its {name} is {self.fields[name]!r}.")
        return int(found[1])


def _read_header(window: ByteWindow) -> SphereHeader:
    size = int(found[1]) if (found := _SIZE_LINE.match(window.at(0, 32))) else 0
    if size > window.size:
        raise InputError("The SPHERE header is truncated: the file ends before its samples.")
    text, end, _ = window.at(0, size).decode("latin-1").partition("\nend_head")
    if not end:
        raise InputError("The SPHERE header is corrupt: it has no end_head within its size.")
    return SphereHeader(size, dict(_FIELD.findall(text)))


def _layout(header: SphereHeader) -> PcmLayout:
    channels, rate = header.number("channel_count") or 0, header.number("sample_rate") or 0
    if not (0 < channels <= 1024 and 0 < rate < 1 << 31):
        raise InputError(
            f"The SPHERE header is corrupt: it gives {channels} channels at {rate} Hz."
        )
    name = header.fields.get("sample_coding", "pcm").partition(",")[0]
    coding, order = _CODINGS.get(name.lower()), header.fields.get("sample_byte_format", "01")
    width = (header.number("sample_n_bytes") or len(order)) if coding == "signed" else 1
    if not coding or width > 4 or not order.isdigit():
        raise InputError(f"SPHERE samples of {width} bytes in {name} ({order}) are not supported.")
    if channels > 1 and header.fields.get("channels_interleaved", "").upper() == "FALSE":
        raise InputError("SPHERE files whose channels are not interleaved are not supported.")
    return PcmLayout(coding, width, not order.startswith("0"), channels, rate)


def open_sphere(window: ByteWindow) -> Decoder:
    header = _read_header(window)
    layout, length = _layout(header), header.number("sample_count") or None
    compression = header.fields.get("sample_coding", "").partition(",")[2]
    # Programs that expand shorten have been known to leave the header as it was.
    is_expanded = window.size - header.size == (length or 0) * layout.frame_bytes
    if window.at(header.size, 4) == b"ajkg" or ("shorten" in compression and not is_expanded):
        return NativeShorten(window, _core.open_shorten(window, header.size), header)
    if compression and not is_expanded:
        raise InputError(f"SPHERE compressed as {compression} is not supported; only shorten is.")

    data = window.part(header.size, length and length * layout.frame_bytes)
    decoder = PcmDecoder("sphere", data, layout)
    decoder.promised = length
    decoder.unread_bytes = _size_unless_padding(window, header.size + data.size)
    return decoder


def _size_unless_padding(window: ByteWindow, end: int) -> int:
    rest = tags.remainder(window, end)
    return rest.size if rest.size > _MOST_PADDING or MAGIC in rest.at(0, 16) else 0


class NativeShorten(Decoder):
    """Shorten has no checksums of its own, so the header's is all that shows small damage."""

    def __init__(
        self, window: ByteWindow, stream: "_core.ShortenStream", header: SphereHeader
    ) -> None:
        layout = _layout(header)
        if stream.channels != layout.channels:
            raise InputError(
                f"The SPHERE header gives {layout.channels} channels, "
                f"but the shorten stream has {stream.channels}."
            )
        super().__init__("shorten", layout.rate, layout.channels, INT16)
        self._window, self._stream, self._position = window, stream, 0
        self._checksum = header.number("sample_checksum")
        self.promised = header.number("sample_count") or None

    def read_into(self, out: Frames) -> int:
        wanted = out[: self.promised - self._position] if self.promised else out
        count = self._stream.read_into(wanted)
        self._position += count
        check_shorten_expansion(self._position * self.channels, self._stream.offset)
        if count and self._position == self.promised:
            self._check_ending(out)
        return count

    def _check_ending(self, like: Frames) -> None:
        checksum = self._stream.checksum
        if self._stream.read_into(like[:1].copy()):
            self.flaws.append("holds more samples than its sample_count; the rest is not used")
            return
        self.unread_bytes = _size_unless_padding(self._window, self._stream.offset)
        if self._checksum is not None and checksum != self._checksum % 65536:
            raise InputError(
                f"The shorten stream is damaged: its samples sum to {checksum}, "
                f"but the header's sample_checksum is {self._checksum}. If only the header is "
                "wrong, read it with `sph2pipe -f wav FILE | cat |`, which does not check."
            )
