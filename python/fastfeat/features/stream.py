"""Features of audio that arrives in chunks."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public
from fastfeat.features.engine import Engine, FrameSpan
from fastfeat.features.plan import Floats
from fastfeat.features.resampler import Resampler
from fastfeat.features.samples import Samples, as_mono, check_finite
from fastfeat.features.scale import PLAINLY_UNIT, Scale, are_whole, factor_for, implied_scale, peak

# A quiet start may not show its scale. After this many frames of it, that is the verdict.
_FRAMES_TO_DECIDE = 100


class ChunkedFrames:
    """Runs an engine over chunks, holding only the samples that later frames need."""

    def __init__(
        self, engine: Engine, resampler: Resampler | None, seed: int, scale: float, threads: int = 1
    ) -> None:
        self._engine, self._resampler = engine, resampler
        self._seed, self.scale, self._threads = seed, scale, threads
        self._held = np.zeros(0, np.float32)
        self._held_start = 0
        self.frames_made = 0

    def advance(self, signal: Samples, *, last: bool) -> Floats:
        """The frames that these samples complete."""
        if self._resampler:
            signal = self._resampler.accept(signal, last=last)
        plan = self._engine.plan
        held = np.concatenate([self._held, signal], dtype=np.float32)
        received, length = self._held_start + len(held), len(plan.window)
        ready = plan.num_frames(received)
        if not last:
            ready = min(ready, max((received - plan.offset - length) // plan.shift + 1, 0))
        out = np.empty((max(ready - self.frames_made, 0), plan.dim), np.float32)
        start = plan.offset + self.frames_made * plan.shift - self._held_start
        if len(out):
            span = FrameSpan(held, out, start, self.frames_made, self._seed, self.scale)
            self._engine.run([span], self._threads)
        # One more frame's length is held back, for the mirroring at the end.
        drop = min(max(start + len(out) * plan.shift - length, 0), len(held))
        self._held, self._held_start = held[drop:].copy(), self._held_start + drop
        self.frames_made += len(out)
        return out


@public
class Stream:
    """Turns chunks of one utterance into frames, in constant memory.

    Made by an extractor's `stream()`. Joined up, the frames equal the extractor's result for
    the whole utterance, bit for bit. A stream belongs to one thread at a time.

    Without `scale`, the first samples that are not zero decide it. If later ones contradict that,
    the stream raises InputError.
    """

    def __init__(
        self,
        engine: Engine,
        resampler: Resampler | None,
        seed: int,
        scale: float | None,
        last_stage: Callable[[Floats], Floats] | None = None,
    ) -> None:
        self._chunked = ChunkedFrames(engine, resampler, seed, scale or 1.0)
        self._last_stage = last_stage
        self._finished = False
        self._is_scale_given = scale is not None
        self._has_been_whole = False
        self._undecided = np.zeros(0, np.float32) if scale is None else None
        plan = engine.plan
        self._first_frame, self._patience = (
            plan.offset + len(plan.window),
            _FRAMES_TO_DECIDE * plan.shift,
        )

    def accept(self, chunk: ArrayLike) -> Floats:
        """Take more samples, and return the frames that they complete: (frames, dim)."""
        signal = as_mono(chunk)
        check_finite(signal)
        if self._finished:
            raise InputError("This stream is finished. Call stream() again for a new utterance.")
        return self._advance(signal)

    def finish(self) -> Floats:
        """End the utterance, and return its remaining frames."""
        self._finished = True
        return self._advance(np.zeros(0, np.float32))

    def _advance(self, signal: Samples) -> Floats:
        if self._undecided is not None:
            signal = self._decide_scale(self._undecided, signal)
        elif not self._is_scale_given:
            self._check_scale(signal)
        frames = self._chunked.advance(signal, last=self._finished)
        return self._last_stage(frames) if self._last_stage else frames

    def _decide_scale(self, waiting: Samples, signal: Samples) -> Samples:
        """Returns the samples that may go on. The others wait for more evidence."""
        if len(waiting):
            signal = np.concatenate([waiting, signal])
        if not signal.any():
            return signal
        if signal.dtype.kind == "f" and not self._finished:
            is_plain = implied_scale(signal) in (Scale.UNIT, Scale.INT16)
            if len(signal) < (self._first_frame if is_plain else self._patience):
                self._undecided = signal.copy()
                return signal[:0]
        self._chunked.scale, self._undecided = factor_for(signal), None
        self._has_been_whole = are_whole(signal)
        return signal

    def _check_scale(self, signal: Samples) -> None:
        if self._chunked.scale != 1 and (highest := peak(signal)) > PLAINLY_UNIT:
            raise InputError(
                f"The stream began as audio in [-1, 1], but its samples now reach {highest:.3g}. "
                "Pass `scale` to stream(): 32768 if their full scale is 1, and otherwise 1."
            )
        if signal.dtype.kind != "f":
            factor_for(signal)
        elif self._has_been_whole and not are_whole(signal):
            if peak(signal) <= PLAINLY_UNIT:
                raise InputError(
                    "The stream began as whole numbers on the int16 scale, but its samples are now "
                    "fractions in [-1, 1]. Keep to one scale, or pass `scale` to stream()."
                )
            self._has_been_whole = False
