"""python_speech_features, for signals whose power float32 can hold.

It floors only exact zeros, so the tail of a filter's ringing has a log far below float32's least.
"""

import functools
from collections.abc import Callable
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.compat import python_speech_features as ours
from fastfeat.compat._arrays import to_array

_FAINTEST = 1e-15


def _unless_faint(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def substitute(signal: Any, *args: Any, **keywords: Any) -> Any:
        samples = to_array("signal", signal)
        if samples.dtype.kind == "f":
            # A lone tiny sample is only a zero crossing.
            tiny = abs(samples) < _FAINTEST
            if (tiny[1:] & tiny[:-1] & (samples[1:] != 0)).any():
                raise InputError("`signal` fades to values whose power float32 cannot hold.")
        return function(samples, *args, **keywords)

    return substitute


mfcc, fbank = _unless_faint(ours.mfcc), _unless_faint(ours.fbank)
logfbank, ssc = _unless_faint(ours.logfbank), _unless_faint(ours.ssc)
