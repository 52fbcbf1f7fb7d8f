"""python_speech_features, but for the signals on which it has ways of its own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.compat import python_speech_features as ours
from fastfeat.compat._arrays import Array, to_array

_FAINTEST = 1e-15


def _require_audible(samples: Array) -> None:
    """It floors only exact zeros, so a filter's ringing has a log far below float32's least."""
    tiny = abs(samples) < _FAINTEST
    if (tiny[1:] & tiny[:-1] & (samples[1:] != 0)).any():  # A lone one is only a zero crossing.
        raise InputError("`signal` fades to values whose power float32 cannot hold.")


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)

    @functools.wraps(function)
    def substitute(signal: Any, *args: Any, **keywords: Any) -> Any:
        samples = to_array("signal", signal)
        if samples.dtype.kind == "f":
            _require_audible(samples)
        else:
            preemph = signature.bind(signal, *args, **keywords).arguments.get("preemph")
            if preemph and isinstance(preemph, int | np.integer):
                raise InputError("`signal` and `preemph` are both integers, which wrap around.")
        return function(samples, *args, **keywords)

    return substitute


mfcc, fbank = _strict(ours.mfcc), _strict(ours.fbank)
logfbank, ssc = _strict(ours.logfbank), _strict(ours.ssc)
