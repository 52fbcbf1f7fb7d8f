"""A file's sound track as PyAV gives it, decoded in blocks that do not depend on each other.

AAC and others fill some bands with noise from a generator that a seek cannot restore. So a new
decoder starts at each block, after a run-up, whether the whole is read or a stretch.
"""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any

import av

from fastfeat._base.errors import InputError
from fastfeat.io.audio.window import ByteWindow, WindowReader

# In seconds. A file of one utterance is a single block, and has the bits that FFmpeg gives.
FIRST_BLOCK, BLOCK = 32, 16

_CODECS_WITH_MEMORY = ("aac", "ac3", "eac3", "amrnb", "amrwb", "mp2", "opus", "wmav1", "wmav2")
# Broadcasts lose packets, and their clock may be set back.
_BROADCASTS = ("mpegts", "mpeg")
_CLOCK_TIME = re.compile(r"(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")
_DEFAULT, _COVER_PICTURE = 1, 1 << 10
_FAR_SECONDS = 1e8


def _has(stream: Any, disposition: int) -> bool:
    return bool(stream.disposition.value & disposition)


class Track:
    """The audio that a player would take. Times are in seconds, on the container's clock."""

    def __init__(self, window: ByteWindow, demuxer: str) -> None:
        self._window, self._demuxer, self.size = window, demuxer, window.size
        self.is_cut = self.is_damaged = False
        self.is_steady = True  # Whether the codec's settings are still those of the start.
        self._first_packet: Any = None
        self._reopened: Track | None = None
        self._open()

    def _open(self) -> None:
        self._reader = WindowReader(self._window)
        # Before version 19, tags that are not UTF-8 raise unless PyAV is told otherwise.
        is_old = int(av.__version__.partition(".")[0]) < 19
        options: dict[str, Any] = {"metadata_errors": "replace"} if is_old else {}
        try:
            self._container: Any = av.open(self._reader, "r", format=self._demuxer, **options)
        except av.FFmpegError as error:
            raise InputError(f"The file is cut short or damaged: {error.strerror}.") from None
        finally:
            self._reader.check()
        streams = self._container.streams.audio
        self._stream: Any = max(streams, key=lambda each: _has(each, _DEFAULT), default=None)
        if self._stream is None or self._stream.codec_context is None:
            self.close()
            unknown = "The audio is damaged, or its codec is unknown."
            raise InputError(unknown if streams else "The file has no audio track.")
        self.codec = self._stream.codec_context
        self.tick = float(self._stream.time_base)
        if self._demuxer in ("flac", "wv"):  # FFmpeg checks their checksums only if asked.
            self.codec.options = {"err_detect": "crccheck+explode"}

    def close(self) -> None:
        self._container.close()
        if self._reopened:
            self._reopened.close()

    def stated_seconds(self) -> float | None:
        """It is a guess from the bit rate where the format states none."""
        stream, container = self._stream, self._container
        if stream.duration:
            return stream.duration * self.tick
        start = (stream.start_time or 0) * self.tick
        if end := _CLOCK_TIME.fullmatch(stream.metadata.get("DURATION", "")):
            return 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3]) - start
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base - start
        return None

    def start_of_others(self) -> float | None:
        """When the picture or another sound track starts."""
        starts = [
            float(each.start_time * each.time_base)
            for each in (*self._container.streams.video, *self._container.streams.audio)
            if each.start_time is not None
            and each.index != self._stream.index
            and not _has(each, _COVER_PICTURE)
        ]
        return min(starts, default=None)

    def block_at(self, time: float) -> int:
        elapsed = time - (self._first_packet.pts or 0) * self.tick
        return max(int((elapsed - FIRST_BLOCK) // BLOCK) + 1, 0)

    def _edge(self, block: int) -> int:
        """Where a later block starts, in ticks."""
        seconds = FIRST_BLOCK + (block - 1) * BLOCK
        return (self._first_packet.pts or 0) + round(seconds / self.tick)

    def _times_after_seek(self, target: float, **how: bool) -> Iterator[float]:
        with contextlib.suppress(av.FFmpegError):
            self._container.seek(int(target), **how)
            for packet in self._container.demux(self._stream):
                if packet.pts is not None:
                    yield packet.pts * self.tick
        self._reader.check()

    def sample_times(self) -> list[float]:
        """Of packets throughout the file, in order, and of its last. Empty if it cannot seek."""
        start = (self._first_packet.pts or 0) * self.tick
        end = max(self._times_after_seek(_FAR_SECONDS * av.time_base), default=None)
        span = self.stated_seconds() if end is None else end - start
        if not span or self._is_usac():
            return []
        if self._demuxer in _BROADCASTS:
            places = (self.size * part / 64 for part in range(64))
            seeks = (self._times_after_seek(at, unsupported_byte_offset=True) for at in places)
        else:
            places = (start + span * part / 8 for part in range(1, 8))
            seeks = (self._times_after_seek(at * av.time_base) for at in places)
        # More packets than the clock has room for: it was set back, as where files were joined.
        step = self.codec.frame_size / (self.codec.sample_rate or 1)
        if self._demuxer == "mov" and step and self._stream.frames > span / step + 1.5:
            return []
        # The first packet after a seek may be a fragment.
        times = [time for each in seeks for time in itertools.islice(each, 1, 2)]
        return times if end is None else [*times, end]

    def rewind(self) -> None:
        self.close()
        self._open()

    def frames(self, block: int = 0) -> Iterator[Any]:
        """With None between blocks. A later block is sought, and gives nothing if that fails."""
        codec, is_heard = self.codec, block == 0
        run_up = collections.deque[Any](maxlen=self._run_up_packets())
        try:
            if block:
                packet_seconds = max((self._first_packet.duration or 0) * self.tick, 0.1)
                margin = 1 + (run_up.maxlen or 0) * packet_seconds
                self._container.seek(int((self._edge(block) * self.tick - margin) * av.time_base))
            packets = self._container.demux(self._stream)
            if not block:
                self._first_packet = next(packets)
                packets = itertools.chain([self._first_packet], packets)
            edge = self._edge(block or 1)
            for packet in packets:
                if (packet.pts or 0) >= edge:
                    if not is_heard and len(run_up) != run_up.maxlen:
                        return
                    yield None
                    codec, is_heard = self._restart(codec, run_up, is_heard), True
                    block = max(self.block_at((packet.pts + 0.5) * self.tick), block)
                    edge = self._edge(block + 1)
                # Plain samples come in packets of a fixed size, which the last need not fill.
                if packet.is_corrupt and not codec.name.startswith("pcm"):
                    self.is_cut = True
                    continue
                run_up.append(packet)
                if is_heard:
                    yield from self._decode(codec, packet)
        except av.FFmpegError as error:
            if is_heard:
                time = (run_up[-1].pts or 0) * self.tick if run_up else 0
                raise InputError(
                    f"The audio is cut short or damaged at {time:.2f} s: {error.strerror}."
                ) from None
        finally:
            self._reader.check()

    def _decode(self, codec: Any, packet: Any) -> list[Any]:
        if self.is_cut and packet.size:  # The broken packet was not the last.
            self.is_cut, self.is_damaged = False, True
        try:
            return codec.decode(packet)
        except av.FFmpegError:
            if self._demuxer not in _BROADCASTS:
                raise
            self.is_cut = True
            return []

    def _is_usac(self) -> bool:
        """That kind of AAC can start only at special frames."""
        return "xHE" in (self.codec.profile or "")

    def _run_up_packets(self) -> int:
        """Plain AAC overlaps one frame. Others wait for a header, or draw on earlier packets."""
        return 2 if self.codec.profile == "LC" or self.codec.codec.lossless else 32

    def _new_codec(self) -> Any:
        if self._demuxer == "asf":  # PyAV cannot pass on all the settings of WMA.
            if self._reopened:
                self._reopened.close()
            self._reopened = Track(self._window, self._demuxer)
            return self._reopened.codec
        codec: Any = av.CodecContext.create(self.codec.name, "r")
        for setting in ("extradata", "sample_rate", "layout"):
            setattr(codec, setting, getattr(self.codec, setting))
        return codec

    def _restart(self, codec: Any, run_up: Any, is_running: bool) -> Any:
        if codec.name in _CODECS_WITH_MEMORY and self.is_steady and not self._is_usac():
            codec = self._new_codec()
            run_up = [self._first_packet, *run_up]  # It alone may describe the channels.
        elif is_running:
            return codec
        for packet in run_up:
            with contextlib.suppress(av.FFmpegError):
                codec.decode(packet)
        return codec
