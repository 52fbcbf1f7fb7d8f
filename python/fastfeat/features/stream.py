"""Features of audio that arrives in chunks."""

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public
from fastfeat.features.engine import Engine, Job
from fastfeat.features.plan import Floats
from fastfeat.features.resampler import Resampler
from fastfeat.features.samples import (
    Samples,
    as_signal,
    check_finite,
    looks_normalised,
    warn_normalised,
)

# A quiet start is no proof of the wrong scale; this many frames of it are.
_FRAMES_BEFORE_WARNING = 100


@public
class Stream:
    """Turns chunks of one utterance into frames, in constant memory.

    Made by an extractor's `stream()`. Joined up, the frames equal the extractor's result for
    the whole utterance, bit for bit. A stream belongs to one thread at a time.
    """

    def __init__(
        self,
        engine: Engine,
        resampler: Resampler | None,
        seed: int,
        scale: float | None,
        threads: int = 1,
    ) -> None:
        self._engine, self._resampler = engine, resampler
        self._seed, self._scale, self._threads = seed, scale or 1.0, threads
        self._held = np.zeros(0, np.float32)
        self._held_start = 0
        self._frames = 0
        self._finished = False
        self._watching_scale, self._seems_normalised = scale is None, False

    def accept(self, chunk: ArrayLike) -> Floats:
        """Take more samples, and return the frames that they complete: (frames, dim)."""
        signal = as_signal(chunk)
        check_finite(signal)
        return self._advance(signal, last=False)

    def finish(self) -> Floats:
        """End the utterance, and return its remaining frames."""
        return self._advance(self._held[:0], last=True)

    def _advance(self, signal: Samples, *, last: bool) -> Floats:
        if self._finished and not last:
            raise InputError("This stream is finished. Call stream() again for a new utterance.")
        self._finished = last
        if self._watching_scale:
            self._watch_scale(signal, last)
        if self._resampler:
            signal = self._resampler.accept(signal, last=last)
        plan = self._engine.plan
        held = np.concatenate([self._held, signal], dtype=np.float32)
        received, length = self._held_start + len(held), len(plan.window)
        ready = plan.num_frames(received)
        if not last:
            ready = min(ready, max((received - plan.offset - length) // plan.shift + 1, 0))
        out = np.empty((max(ready - self._frames, 0), plan.dim), np.float32)
        start = plan.offset + self._frames * plan.shift - self._held_start
        if len(out):
            job = Job(held, out, start, self._frames, self._seed, self._scale)
            self._engine.run([job], self._threads)
        # One more frame's length is held back, for the mirroring at the end.
        drop = min(max(start + len(out) * plan.shift - length, 0), len(held))
        self._held, self._held_start = held[drop:].copy(), self._held_start + drop
        self._frames += len(out)
        return out

    def _watch_scale(self, signal: Samples, last: bool) -> None:
        verdict = looks_normalised(signal) if len(signal) else None
        self._seems_normalised |= bool(verdict)
        if verdict is False:
            self._watching_scale = False
        elif self._seems_normalised and (last or self._frames >= _FRAMES_BEFORE_WARNING):
            self._watching_scale = False
            warn_normalised()
