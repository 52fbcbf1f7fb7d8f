"""Runs a plan on the C++ core."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastfeat import _core
from fastfeat._base.instruction_set import isa
from fastfeat.features.plan import Floats, Plan
from fastfeat.features.samples import Samples, check_finite, overflow_error, to_native


class FrameSpan(NamedTuple):
    """Consecutive frames of one signal, as many as `out` has rows."""

    samples: Samples  # In a form that the core reads in place.
    out: Floats
    start: int  # Where in `samples` the first frame begins.
    first_frame: int  # Its number in the utterance, which seeds its dither.
    seed: int
    scale: float


class Engine:
    def __init__(self, plan: Plan) -> None:
        isa()
        self.plan = plan
        self.native = _core.Engine(plan)

    def run(self, spans: Sequence[FrameSpan], threads: int = 1) -> None:
        finite = self.native.run(spans, threads)
        for span in spans:
            if span.samples.itemsize > 2:  # int16 is always finite.
                check_finite(span.samples, self._samples_seen(span) if finite else 0)
        if not finite:
            raise overflow_error()

    def _samples_seen(self, span: FrameSpan) -> int:
        """How many from the start lie in some frame, which is all that the core has checked."""
        length, shift = len(self.plan.window), self.plan.shift
        if shift > length or span.start > 0 or not len(span.out):
            return 0
        return span.start + (len(span.out) - 1) * shift + length

    def compute(
        self,
        signal: Samples,
        *,
        frames: int | None = None,
        seed: int = 0,
        scale: float = 1.0,
        transposed: bool = False,
    ) -> Floats:
        """The features as (frames, dim), or as a C-ordered (dim, frames) if `transposed`."""
        plan = self.plan
        frames = plan.num_frames(len(signal)) if frames is None else frames
        out = np.empty((plan.dim, frames) if transposed else (frames, plan.dim), np.float32)
        rows = out.T if transposed else out
        self.run([FrameSpan(to_native(signal), rows, plan.offset, 0, seed, scale)])
        return out
