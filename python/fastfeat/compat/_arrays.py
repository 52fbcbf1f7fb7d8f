"""Tensors and arrays on their way in and out, and the cache of plans."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.features.engine import Engine
from fastfeat.features.samples import as_signal

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Some callers change the frame length with every short utterance.
MAX_CACHED_PLANS = 32


def cached(build: F) -> F:
    """Arguments that are arrays of no dimensions count as the numbers they hold."""
    remembered = functools.lru_cache(maxsize=MAX_CACHED_PLANS)(build)

    @functools.wraps(build)
    def lookup(*args: Any, **keywords: Any) -> Any:
        try:
            return remembered(*args, **keywords)
        except TypeError:
            plain = {name: _plain(value) for name, value in keywords.items()}
            return remembered(*map(_plain, args), **plain)

    return cast(F, lookup)


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "ndim", None) == 0 else value


class Frozen:
    """A snapshot of an array, for use as a key. Comparing one is much cheaper than hashing it."""

    def __init__(self, values: Any) -> None:
        array = np.asarray(values)
        self._identity = (array.shape, array.dtype, array.tobytes())

    def thaw(self) -> Array:
        shape, dtype, data = self._identity
        return np.frombuffer(data, dtype).reshape(shape)

    def __hash__(self) -> int:
        return hash(self._identity[:2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and self._identity == other._identity


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def require_cpu(name: str, device: object) -> None:
    if str(device).partition(":")[0] != "cpu":
        raise InputError(f"`{name}` is on the device {device}, but fastfeat runs on the CPU only.")


def to_array(name: str, value: Any) -> Array:
    if is_tensor(value):
        require_cpu(name, value.device)
        if value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise InputError(
                f"`{name}` has requires_grad, but fastfeat has no autograd. Detach it."
            )
        if value.is_floating_point() and value.element_size() < 4:
            raise InputError(f"`{name}` is {value.dtype}. Convert it to float32.")
        value = value.detach().resolve_conj().numpy()
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise InputError(f"`{name}` must hold real numbers, not {array.dtype}.")
    return array


def like(template: object, array: Array) -> Any:
    """As a tensor, if `template` is one."""
    return sys.modules["torch"].from_numpy(array) if is_tensor(template) else array


def random_seed(template: object = None) -> int:
    """From the generator that the original would use, so that seeding that one still works."""
    if is_tensor(template):
        return int(sys.modules["torch"].randint(1 << 62, ()))
    return int(np.random.randint(1 << 31))


def bins_by_frames(engine: Engine, signals: Array) -> Array:
    """The features of (..., samples), as (..., bins, frames)."""
    if signals.ndim <= 1:
        return engine.compute(as_signal(signals), transposed=True)
    if not len(signals):
        raise InputError(f"There is no audio in an array of shape {signals.shape}.")
    return np.stack([bins_by_frames(engine, each) for each in signals])
