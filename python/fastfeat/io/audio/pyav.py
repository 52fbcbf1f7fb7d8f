"""AAC, video and more, through PyAV, which is an extra. Samples keep the container's clock."""

import importlib.util
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import InputError, missing_extra
from fastfeat.features.resampler import Resampler
from fastfeat.features.scale import FULL_SCALE
from fastfeat.io.audio.decoder import (
    FLOAT32,
    INT16,
    Decoder,
    Frames,
    check_shorten_expansion,
    library_errors,
)
from fastfeat.io.audio.window import ByteWindow

if TYPE_CHECKING:
    from fastfeat.io.audio.pyav_track import Track

# For the others, FFmpeg guesses the duration from the bit rate.
_STATE_A_DURATION = ("mov", "matroska", "flac", "wv", "ape", "asf")
_HAVE_NO_CLOCK = ("aac", "ac3", "amr")  # FFmpeg makes their times up.
_MAY_CHANGE_RATE = ("aac", "ac3", "flv", "mpeg", "mpegts")
# Containers differ in whether they count a codec's delay and padding.
_SLACK_SECONDS = 0.2
_SHORTEST_LEAD, _LONGEST_JITTER = 0.01, 0.1
_COARSE_TICK = 0.001  # Matroska's, whose rounding stays in what is copied from it.
_MOST_IN_A_PIECE = 1 << 22
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

_Piece = tuple[int, Frames]  # Its position, and its samples. Silence lies between pieces.


def is_installed() -> bool:
    return importlib.util.find_spec("av") is not None


def _samples_of(frame: Any) -> Frames:
    """int16, or float32 with its full scale at 1. Mono is not copied, as `to_ndarray` would."""
    dtype, channels = _SAMPLE_TYPES[frame.format.packed.name], len(frame.layout.channels)
    if frame.format.is_planar and channels > 1:
        stored = np.stack([np.frombuffer(each, dtype, frame.samples) for each in frame.planes], 1)
    else:
        stored = np.frombuffer(frame.planes[0], dtype, frame.samples * channels)
    stored = stored.reshape(-1, channels)
    if dtype == "u1":
        return (stored.astype(np.int16) - 128) * 256
    if dtype in ("i4", "i8"):
        return stored.astype(np.float32) / np.float32(256**stored.itemsize / 2)
    return stored.astype(np.float32) if dtype == "f8" else stored


class MediaDecoder(Decoder):
    """It seeks by time stamps where they lie on a grid of equal frames, as they nearly always do.

    Then they give the very position that counting samples from the start would give.
    """

    def __init__(self, track: "Track", demuxer: str) -> None:
        frames = track.frames()
        if not (start := list(itertools.islice(filter(None, frames), 2))):
            raise InputError("The audio has no samples.")
        first = start[0]
        dtype = INT16 if first.format.bytes <= 2 else FLOAT32
        super().__init__(track.codec.name, first.sample_rate, len(first.layout.channels), dtype)
        self._track, self._demuxer, self._coded_rate = track, demuxer, self.rate
        self._wanted: tuple[int | None, bool] = (None, False)

        self._first_time = (first.pts or 0) * track.tick
        others = track.start_of_others()
        lead = 0 if others is None else self._first_time - others
        self._lead = lead if lead > _SHORTEST_LEAD else 0
        # The first frame may have lost the codec's delay.
        self._grid_start, self._frame_size = first.samples, start[-1].samples
        self._is_regular = False
        self._length: int | None = None
        self._is_measured = False

        self._pieces = self._pieces_of(itertools.chain(start, frames), 0)
        self._held: _Piece = (0, np.empty((0, self.channels), dtype))
        self._earliest = 0  # What lies before this position takes a seek.
        self._position = 0

    def prefer(self, rate: int | None, mono: bool) -> None:
        """These are the only way to read a stream that changes its rate or channels midway."""
        self._wanted = (rate, mono)
        if rate and rate > self.rate and self._demuxer in _MAY_CHANGE_RATE:
            self.rate, self.dtype = rate, FLOAT32
        if mono and self.channels > 1:
            self.channels, self.dtype = 1, FLOAT32

    def _on_grid(self, time: float) -> int | None:
        """How many samples come before the frame at this time, if it lies on the grid."""
        rate = self._coded_rate
        samples = (time - self._first_time) * rate - self._grid_start
        nearest = round(samples / self._frame_size) * self._frame_size
        is_near = abs(samples - nearest) <= 1.5 * max(self._track.tick, _COARSE_TICK) * rate
        return self._grid_start + nearest if is_near else None

    def _runs(self, frames: Iterator[Any], due: float) -> Iterator[tuple[Any, float]]:
        """Joins frames into long ones, each with the seconds that are missing after it.

        This is all the Python that runs for each packet. `due` is the first frame's time.
        """
        import av

        fifo, tick = av.AudioFifo(), self._track.tick
        half_frame = self._frame_size / self._coded_rate / 2
        has_clock = self._demuxer not in _HAVE_NO_CLOCK
        for frame in frames:
            if frame is None or fifo.samples > _MOST_IN_A_PIECE:
                yield fifo.read(), 0
                if frame is None:
                    continue
            late = frame.pts * tick - due if has_clock and frame.pts is not None else 0
            if late > half_frame:
                if self._on_grid(due) is not None and self._on_grid(due + late) is not None:
                    late = round(late / half_frame / 2) * half_frame * 2
                elif late < _LONGEST_JITTER:
                    late = 0
                if late:
                    yield fifo.read(), late
            elif late > -1:  # Otherwise the clock was set back.
                late = 0
            due += late + frame.samples / frame.sample_rate
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # Its rate or channels differ.
                self._track.is_steady = False
                yield fifo.read(), 0
                fifo = av.AudioFifo()
                fifo.write(frame)
        yield fifo.read(), 0

    def _pieces_of(self, frames: Iterator[Any], skipped: int) -> Iterator[_Piece]:
        """`skipped` samples come before these frames."""
        position = round(self._lead * self.rate) + skipped
        silence = self._lead
        resamplers: list[Resampler] = []
        rate = self.rate
        for run, gap in self._runs(frames, self._first_time + skipped / self._coded_rate):
            silence += gap
            _core.check_silence(silence, max(position / self.rate - silence + gap, 0))
            if self._demuxer == "shn":
                check_shorten_expansion(position * self.channels, self._track.size)
            if run:
                samples = self._in_own_channels(run, position)
                if run.sample_rate != rate:
                    if resamplers:
                        yield position, (rest := _resampled(resamplers, None))
                        position += len(rest)
                    rate = run.sample_rate
                    count = self.channels * (rate != self.rate)
                    resamplers = [Resampler(rate, self.rate) for _ in range(count)]
                samples = _resampled(resamplers, samples) if resamplers else samples
                yield position, samples
                position += len(samples)
            self.note_gap(position / self.rate, gap)
            position += round(gap * self.rate)
        if resamplers:
            yield position, _resampled(resamplers, None)
        self.is_cut |= self._track.is_cut
        if self._track.is_damaged and not self.flaws:
            self.flaws.append("has a damaged packet; silence takes its place")

    def _in_own_channels(self, run: Any, position: int) -> Frames:
        samples, (rate, mono) = _samples_of(run), self._wanted
        is_converted = (mono and samples.shape[1] > 1) or run.sample_rate != self.rate
        if is_converted and samples.dtype == INT16:
            samples = samples / np.float32(FULL_SCALE)
        if mono and samples.shape[1] > 1:
            samples = _core.mix_down(samples, run.sample_rate)[:, None]
        self.check_unchanged(self.rate if rate else run.sample_rate, samples.shape[1], position)
        return samples

    def _next_piece(self) -> bool:
        if piece := next(self._pieces, None):
            self._earliest, self._held = self._held[0] + len(self._held[1]), piece
        return piece is not None

    def _start_at(self, pieces: Iterator[_Piece], position: int) -> None:
        self._pieces, self._earliest, self._held = pieces, position, (position, self._held[1][:0])

    def _jump(self, block: int) -> bool:
        frames = self._track.frames(block)
        first = next(filter(None, frames), None)
        if not first or first.pts is None or first.sample_rate != self.rate:
            return False
        if (skipped := self._on_grid(first.pts * self._track.tick)) is None:
            return False
        pieces = self._pieces_of(itertools.chain([first], frames), skipped)
        self._start_at(pieces, round(self._lead * self.rate) + skipped)
        return True

    def _rewind(self) -> None:
        self._track.rewind()
        self._start_at(self._pieces_of(self._track.frames(), 0), 0)

    def _block_of(self, position: int) -> int:
        """A block starts with the first frame after its edge, so this errs on the early side."""
        seconds = (position - 2 * self._frame_size) / self.rate - self._lead
        return self._track.block_at(self._first_time + seconds)

    def _move_before(self, position: int) -> None:
        block, reached = self._block_of(position), self._held[0] + len(self._held[1])
        if self._earliest <= position and not (
            self._is_regular and block > self._block_of(reached) + 1
        ):
            return
        if not (self._is_regular and block and self._jump(block) and self._earliest <= position):
            self._rewind()

    @library_errors("PyAV")
    def read_into(self, out: Frames) -> int:
        self._move_before(self._position)
        while self._held[0] + len(self._held[1]) <= self._position:
            if not self._next_piece():
                return 0
        start, samples = self._held
        if self._position < start:
            count = min(len(out), start - self._position)
            out[:count] = 0
        else:
            samples = samples[self._position - start :][: len(out)]
            _copy_to_int16_scale(samples, out[: (count := len(samples))])
        self._position += count
        return count

    def stated_length(self) -> int | None:
        seconds = self._track.stated_seconds()
        if seconds and self._demuxer in ("mov", "matroska") and not self.is_cut:
            return round((self._lead + seconds) * self.rate)
        return self.known_length()

    @library_errors("PyAV")
    def known_length(self) -> int | None:
        """The end is decoded, since containers do not state a length to the sample."""
        if not self._is_measured:
            self._is_measured = True
            stated = self._track.stated_seconds()
            if (stated and not self._track.block_at(self._first_time + stated)) or self._seek_end():
                while self._next_piece():
                    pass
                self._length = self._held[0] + len(self._held[1])
        return self._length

    def _seek_end(self) -> bool:
        if self.rate != self._coded_rate:
            return False
        times = self._track.sample_times()
        are_regular = times == sorted(times) and None not in map(self._on_grid, times)
        block = self._track.block_at(times[-1] - 1) if times and are_regular else None
        self._is_regular = bool(block and self._jump(block))
        if not self._is_regular:
            self._rewind()
        return self._is_regular or block == 0

    def seek(self, position: int) -> None:
        self._position = position

    def close(self) -> None:
        self._track.close()


def _resampled(resamplers: list[Resampler], samples: Frames | None) -> Frames:
    """None ends the run."""
    channels = np.empty((len(resamplers), 0)) if samples is None else samples.T
    pairs = zip(resamplers, channels, strict=True)
    return np.stack([each.accept(channel, last=samples is None) for each, channel in pairs], axis=1)


def _copy_to_int16_scale(samples: Frames, out: Frames) -> None:
    with np.errstate(all="ignore"):
        if samples.dtype == INT16:
            out[:] = samples
        elif out.dtype == FLOAT32:
            np.multiply(samples, FULL_SCALE, out=out)
        else:
            out[:] = np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1)


def _is_cut_avi(window: ByteWindow) -> bool:
    size = int.from_bytes(window.at(4, 4), "little")
    return size != 0xFFFFFFFF and 8 + size > window.size


@library_errors("PyAV")
def open_media(window: ByteWindow, demuxer: str, description: str = "This format") -> Decoder:
    """The demuxer is named, since some that FFmpeg might choose open other files and addresses."""
    try:
        import av  # noqa: F401
    except ImportError:
        raise missing_extra(description, "PyAV (pip install av)", "av") from None
    from fastfeat.io.audio.pyav_track import Track

    track = Track(window, demuxer)
    try:
        decoder = MediaDecoder(track, demuxer)
    except BaseException:
        track.close()
        raise
    decoder.is_cut = demuxer == "avi" and _is_cut_avi(window)
    if demuxer in _STATE_A_DURATION and (seconds := track.stated_seconds()):
        decoder.promised = max(round((seconds - _SLACK_SECONDS) * decoder.rate), 0)
    return decoder
