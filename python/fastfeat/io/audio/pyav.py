"""AAC, WebM, video and more, through PyAV, which is an extra."""

import importlib.util
import itertools
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastfeat._base.errors import InputError, missing_extra
from fastfeat.io.audio.decoder import FLOAT32, INT16, Decoder, Frames, library_errors
from fastfeat.io.audio.window import ByteWindow, WindowReader

# For the others, FFmpeg guesses the duration from the bit rate.
_STATE_A_DURATION = ("mov", "matroska", "flac", "wv", "ape", "asf")
# Containers differ in whether they count a codec's delay and padding.
_SLACK_SECONDS = 0.2
_LONGEST_JITTER = 0.1
_MOST_BOXES = 100_000
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_CLOCK_TIME = re.compile(r"(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")


def is_installed() -> bool:
    return importlib.util.find_spec("av") is not None


def _stated_seconds(container: Any, stream: Any) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    start = float((stream.start_time or 0) * (stream.time_base or 0))
    if end := _CLOCK_TIME.fullmatch(stream.metadata.get("DURATION", "")):
        return 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) - start
    if container.duration and len(container.streams) == 1:
        return container.duration / 1e6 - start
    return None


def _joined_mp4_bytes(window: ByteWindow) -> int:
    """The size of any further MP4 files after the first, which FFmpeg passes over."""
    offset, has_movie = 0, False
    for _ in range(_MOST_BOXES):
        size, name, long_size = struct.unpack(">I4sQ", window.at(offset, 16).ljust(16, b"\0"))
        if name == b"ftyp" and has_movie:
            return window.size - offset
        has_movie |= name == b"moov"
        if (size := long_size if size == 1 else size) < 8:
            break
        offset += size
    return 0


def _stated_bytes(window: ByteWindow, demuxer: str) -> int:
    """The least size that the header of AVI or Matroska gives the file; 0 if it gives none."""
    start = window.at(0, 256)
    if demuxer == "avi":
        size = int.from_bytes(start[4:8], "little")
        return 0 if size == 0xFFFFFFFF else 8 + size
    before, mark, rest = start.partition(_MATROSKA_SEGMENT)
    if demuxer != "matroska" or not rest:
        return 0
    # The leading zeros of an EBML number give its width. All ones mean that it is unknown.
    width = 9 - rest[0].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(rest[:width], "big") & unknown
    return 0 if size == unknown else len(before + mark) + width + size


class _Track:
    """The frames of the first audio track."""

    def __init__(self, container: Any, reader: WindowReader) -> None:
        self.container, self._reader = container, reader
        self.has_broken_packet = False

    def frames(self) -> Iterator[Any]:
        import av

        stream, seconds = self.container.streams.audio[0], 0.0
        try:
            for packet in self.container.demux(stream):
                self._reader.check()
                # Plain samples come in packets of a fixed size, which the last need not fill.
                if packet.is_corrupt and not stream.codec_context.name.startswith("pcm"):
                    self.has_broken_packet = True
                    continue
                for frame in packet.decode():
                    seconds += frame.samples / frame.sample_rate
                    yield frame
        except av.FFmpegError as error:
            raise InputError(
                f"The audio is cut short or damaged after {seconds:.2f} s: {error.strerror}."
            ) from None
        finally:
            self._reader.check()


class MediaDecoder(Decoder):
    def __init__(self, track: _Track, first: Any, later: Iterator[Any]) -> None:
        dtype = INT16 if first.format.bytes <= 2 else FLOAT32
        format = track.container.streams.audio[0].codec_context.name
        super().__init__(format, first.sample_rate, len(first.layout.channels), dtype)
        self._track, self._frames = track, itertools.chain([first], later)
        self._held, self._position = np.empty((0, self.channels), dtype), 0
        self._due_time: float | None = None  # Of the next frame, on the container's clock.

    def _note_gap(self, frame: Any) -> None:
        if frame.time is None:
            return
        gap = 0 if self._due_time is None else frame.time - self._due_time
        if gap > _LONGEST_JITTER and not self.flaws:
            place = self._position / self.rate
            self.flaws.append(f"lacks {gap:.2f} s of audio at {place:.2f} s; using the rest")
        self._due_time = frame.time + frame.samples / self.rate

    def _convert(self, frame: Any) -> Frames:
        self.check_unchanged(frame.sample_rate, len(frame.layout.channels), self._position)
        stored = frame.to_ndarray()
        stored = stored.T if frame.format.is_planar else stored.reshape(-1, self.channels)
        samples = stored.astype(self.dtype)
        if stored.dtype.kind == "f":
            samples *= 32768
        elif stored.dtype == np.uint8:
            samples = (samples - 128) * 256
        elif stored.itemsize > 2:
            samples /= 256 ** (stored.itemsize - 2)
        return samples

    @library_errors("PyAV")
    def read_into(self, out: Frames) -> int:
        while not len(self._held):
            if (frame := next(self._frames, None)) is None:
                self.is_cut |= self._track.has_broken_packet
                return 0
            self._note_gap(frame)
            self._held = self._convert(frame)
        count = min(len(out), len(self._held))
        out[:count], self._held = self._held[:count], self._held[count:]
        self._position += count
        return count

    def close(self) -> None:
        self._track.container.close()


@library_errors("PyAV")
def open_media(window: ByteWindow, demuxer: str, description: str = "This format") -> Decoder:
    """The demuxer is named, since some that FFmpeg might choose open other files and addresses."""
    try:
        import av
    except ImportError:
        raise missing_extra(description, "PyAV (pip install av)", "av") from None

    reader = WindowReader(window)
    unread_bytes = _joined_mp4_bytes(window) if demuxer == "mov" else 0
    is_cut = _stated_bytes(window, demuxer) > window.size
    try:
        # Before version 19, tags that are not UTF-8 raise unless PyAV is told otherwise.
        is_old = int(av.__version__.partition(".")[0]) < 19
        options: dict[str, Any] = {"metadata_errors": "replace"} if is_old else {}
        container = av.open(reader, "r", format=demuxer, **options)
    except av.FFmpegError as error:
        raise InputError(f"The file is cut short or damaged: {error.strerror}.") from None
    finally:
        reader.check()
    try:
        if not container.streams.audio:
            raise InputError("The file has no audio track.")
        if container.streams.audio[0].codec_context is None:
            raise InputError("The audio is damaged, or its codec is unknown.")
        if demuxer in ("flac", "wv"):  # FFmpeg checks their checksums only if asked.
            container.streams.audio[0].codec_context.options = {"err_detect": "crccheck+explode"}
        track = _Track(container, reader)
        frames = track.frames()
        if (first := next(frames, None)) is None:
            raise InputError("The audio has no samples.")
        decoder = MediaDecoder(track, first, frames)
        seconds = _stated_seconds(container, container.streams.audio[0])
    except BaseException:
        container.close()
        raise
    decoder.is_cut, decoder.unread_bytes = is_cut, unread_bytes
    if seconds and demuxer in _STATE_A_DURATION:
        decoder.promised = max(round((seconds - _SLACK_SECONDS) * decoder.rate), 0)
    return decoder
