"""Whether a substitute fits the version of a library that is installed."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

# The mean difference, over the mean size. Rounding gives a hundredth of this, or less.
_TOLERANCE = 1e-4


def _parameters(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
    """Defaults that are functions cannot be compared."""
    return [
        (each.name, each.kind, "function" if inspect.isfunction(each.default) else each.default)
        for each in inspect.signature(function).parameters.values()
    ]


def same_parameters(ours: Callable[..., Any], theirs: Callable[..., Any]) -> bool:
    try:
        return _parameters(ours) == _parameters(theirs)
    except ValueError:  # A default is an array.
        return False


def same_results(ours: Any, theirs: Any) -> bool:
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, Mapping):
        return same_results(list(ours.items()), list(theirs.items()))
    if isinstance(ours, tuple | list):
        return len(ours) == len(theirs) and all(map(same_results, ours, theirs))
    if not hasattr(ours, "shape"):
        return bool(ours == theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if sys.modules.get("torch") and not isinstance(ours, np.ndarray):
        ours, theirs = (each.detach().cpu().double().numpy() for each in (ours, theirs))
    ours, theirs = (np.nan_to_num(each.astype(float)) for each in (ours, theirs))
    return bool(abs(ours - theirs).sum() <= _TOLERANCE * abs(theirs).sum())


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    """So that the original then draws the same dither, and the program sees one draw."""
    torch = sys.modules.get("torch")
    numpy_state, torch_state = np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
