"""Decoders that are made of other decoders: one channel, mono, another rate, joined files.

Each seeks if its source does, and a stretch of it equals the same stretch of the whole.
"""

import bisect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat._base.instruction_set import isa
from fastfeat.features.scale import FULL_SCALE, PLAINLY_INT16, Scale, implied_scale, peak
from fastfeat.features.sinc import sinc_filter
from fastfeat.io.audio.decoder import ENDLESS, FLOAT32, Decoder, Frames

# So many of the source's samples are converted at a time, while they are still in the cache.
_STEP = 1 << 17
_EXCERPTS, _EXCERPT = 128, 1 << 10


class Converter(Decoder):
    """Computes any range of its samples from a range of its source's."""

    def __init__(
        self, source: Decoder, rate: int, channels: int, dtype: np.dtype[Any] = FLOAT32
    ) -> None:
        super().__init__(source.format, rate, channels, dtype)
        self._source, self._position, self.flaws = source, 0, source.flaws
        self._held: Frames = np.empty((0, source.channels), source.dtype)
        self._held_start = 0
        self._follow_source()

    def _convert(self, start: int, count: int) -> Frames:
        """Fewer than `count` only at the end."""
        raise NotImplementedError

    def _own_length(self, source_length: int) -> int:
        return -(-source_length * self.rate // self._source.rate)

    def _follow_source(self) -> None:
        source = self._source
        self.is_cut |= source.is_cut
        self.unread_bytes = self.unread_bytes or source.unread_bytes
        self.promised = source.promised and self._own_length(source.promised)

    def _source_range(self, first: int, last: int) -> Frames:
        """As much of it as exists. It is kept, since the next range may overlap it."""
        if 0 <= first - self._held_start <= len(self._held):
            kept = self._held[first - self._held_start :]
        else:
            self._source.seek(first)
            kept = self._held[:0]
        if len(kept) < last - first:
            room = np.empty((last - first, kept.shape[1]), kept.dtype)
            room[: len(kept)] = kept
            kept = room[: len(kept) + len(self._source.fill(room[len(kept) :]))]
        self._held, self._held_start = kept, first
        return kept[: last - first]

    def read_into(self, out: Frames) -> int:
        step = self._own_length(_STEP // self._source.channels + 1)
        frames = self._convert(self._position, min(len(out), step))
        out[: len(frames)] = frames
        self._position += len(frames)
        self._follow_source()
        return len(frames)

    def known_length(self) -> int | None:
        length = self._source.known_length()
        self._follow_source()
        return length and self._own_length(length)

    def seek(self, position: int) -> None:
        self._position = position

    def close(self) -> None:
        self._source.close()


class SomeChannels(Converter):
    def __init__(self, source: Decoder, kept: list[int]) -> None:
        super().__init__(source, source.rate, len(kept), source.dtype)
        self._kept = kept

    def _convert(self, start: int, count: int) -> Frames:
        return self._source_range(start, start + count)[:, self._kept]


class MixedDown(Converter):
    def __init__(self, source: Decoder) -> None:
        super().__init__(source, source.rate, 1)
        self._length = ENDLESS

    def seek(self, position: int) -> None:
        self._position, self._length = position, self.known_length() or 0

    def _convert(self, start: int, count: int) -> Frames:
        first, last = _core.mix_down_range(start, start + count, self._length, self.rate)
        # A short last block needs the one before it, so the end must be seen a block ahead.
        frames = self._source_range(first, last + self.rate)
        if len(frames) < last + self.rate - first:
            self._length = first + len(frames)
        mixed = _core.mix_down(frames[: last - first], self.rate)
        return mixed[start - first :, None][:count]


class Resampled(Converter):
    """Gives the bits of `fastfeat.resample`."""

    def __init__(self, source: Decoder, rate: int) -> None:
        isa()
        self._filter = sinc_filter(source.rate, rate)
        super().__init__(source, rate, source.channels)

    def _first_tap(self, position: int) -> int:
        steps, phase = divmod(position, len(self._filter.firsts))
        return steps * self._filter.step + int(self._filter.firsts[phase])

    def _convert(self, start: int, count: int) -> Frames:
        first = max(self._first_tap(start), 0)
        last = self._first_tap(start + count) + self._filter.weights.shape[1]
        frames = self._source_range(first, last)
        count = max(min(count, self._own_length(first + len(frames)) - start), 0)
        rows = [
            _core.resample(*self._filter, np.ascontiguousarray(channel), first, start, count)
            for channel in frames.T
        ]
        return rows[0][:, None] if len(rows) == 1 else np.stack(rows, axis=1)


class ScaledFloats(Converter):
    """Floats from a file, which should have their full scale at 1. Some are on the int16 scale."""

    def __init__(self, source: Decoder) -> None:
        super().__init__(source, source.rate, source.channels)
        self._scale: float | None = None

    def _find_scale(self) -> float:
        """From all of a short file, and from excerpts throughout a long one."""
        length = self.known_length() or 0
        size = length if length * self.channels < 4 * _STEP else _EXCERPT
        starts = range(0, length, max(size, length // _EXCERPTS, 1))
        excerpts = [self._source_range(start, start + size).ravel() for start in starts]
        is_int16 = excerpts and implied_scale(np.concatenate(excerpts)) == Scale.INT16
        return 1 if is_int16 else FULL_SCALE

    def _convert(self, start: int, count: int) -> Frames:
        self._scale = self._scale or self._find_scale()
        frames = self._source_range(start, start + count)
        if self._scale == 1:
            return frames
        if PLAINLY_INT16 < peak(frames) < np.inf:
            raise InputError(
                f"The float samples leap from [-1, 1] to the int16 scale after "
                f"{start / self.rate:.2f} s, so their scale is unknown. Store them as integers."
            )
        with np.errstate(all="ignore"):
            return frames * np.float32(self._scale)


def converted(decoder: Decoder, rate: int | None, mono: bool, resample: bool = True) -> Decoder:
    """Without `resample`, the rate changes only if the decoder itself takes the hint."""
    decoder.prefer(rate, mono)
    if mono and decoder.channels > 1:
        decoder = MixedDown(decoder)
    return Resampled(decoder, rate) if resample and rate and rate != decoder.rate else decoder


class Chain(Decoder):
    """Files that were joined end to end. Only one part is open at a time."""

    def __init__(self, openers: list[Callable[[], Decoder]]) -> None:
        self._openers, self._part = openers, openers[0]()
        super().__init__(self._part.format, self._part.rate, self._part.channels, self._part.dtype)
        self._wanted: tuple[int | None, bool] = (None, False)
        self._index = self._position = 0
        self._starts = [0]  # Of the parts, as far as they are known, and then the end.
        self._measured = 0  # How many parts are known to seek.

    def prefer(self, rate: int | None, mono: bool) -> None:
        """Converts each part by itself, so that they may differ."""
        self._wanted, self._part = (rate, mono), converted(self._part, rate, mono)
        self.rate, self.channels, self.dtype = self._part.rate, self._part.channels, FLOAT32

    def _open(self, index: int) -> Decoder:
        part = self._openers[index]()
        try:
            if any(self._wanted):
                part = converted(part, *self._wanted)
            self.check_unchanged(part.rate, part.channels, self._starts[index])
            if not np.can_cast(part.dtype, self.dtype):
                seconds = self._starts[index] / self.rate
                raise InputError(f"The kind of sample changes at {seconds:.2f} s. Split it there.")
        except BaseException:
            part.close()
            raise
        return part

    def _switch_to(self, index: int) -> None:
        self._part.close()
        self._part, self._index = self._open(index), index

    def _note_end(self, index: int, part: Decoder, length: int) -> None:
        self.flaws += [flaw for flaw in part.flaws if flaw not in self.flaws]
        if index + 1 == len(self._starts):
            self._starts.append(self._starts[-1] + length)
            self.is_cut |= part.is_cut or length < (part.promised or 0)
            self.unread_bytes += part.unread_bytes

    def read_into(self, out: Frames) -> int:
        while not (count := self._read_part(out)):
            self._note_end(self._index, self._part, self._position - self._starts[self._index])
            if self._index + 1 == len(self._openers):
                break
            self._switch_to(self._index + 1)
        self._position += count
        return count

    def _read_part(self, out: Frames) -> int:
        if self._part.dtype == self.dtype:
            return self._part.read_into(out)
        frames = self._part.fill(np.empty_like(out[:_STEP], self._part.dtype))
        out[: len(frames)] = frames
        return len(frames)

    def known_length(self) -> int | None:
        for index in range(self._measured, len(self._openers)):
            part = self._part if index == self._index else self._open(index)
            try:
                if (length := part.known_length()) is None:
                    return None
                self._note_end(index, part, length)
            finally:
                if part is not self._part:
                    part.close()
            self._measured = index + 1
        return self._starts[-1]

    def seek(self, position: int) -> None:
        index = min(bisect.bisect_right(self._starts, position), len(self._openers)) - 1
        if index != self._index:
            self._switch_to(index)
        self._part.known_length()
        self._part.seek(position - self._starts[index])
        self._position = position

    def close(self) -> None:
        self._part.close()


def chain(parts: Iterable[Callable[[], Decoder]]) -> Decoder:
    openers = list(parts)
    return Chain(openers) if len(openers) > 1 else openers[0]()
