"""Tensors and arrays on their way in and out, and the cache of plans."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fastfeat._base.errors import InputError
from fastfeat.features.samples import check_finite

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
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if getattr(value, "ndim", None) == 0 else value


class Frozen:
    """A snapshot of an array, for use as a key. Comparing one is much cheaper than hashing it."""

    def __init__(self, values: Any) -> None:
        if isinstance(values, Frozen):
            self._identity: tuple[Any, ...] = values._identity  # noqa: SLF001
            return
        array = np.asarray(values)
        # A transposed array is copied as it lies in memory, which is many times faster.
        order: Literal["C", "F"] = "F" if array.flags.f_contiguous else "C"
        self._identity = (array.shape, array.dtype, order, array.tobytes(order))

    def thaw(self) -> Array:
        shape, dtype, order, data = self._identity
        return np.frombuffer(data, dtype).reshape(shape, order=order)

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
        if not value.is_cpu:
            require_cpu(name, value.device)
        if value.requires_grad and sys.modules["torch"].is_grad_enabled():
            raise InputError(
                f"`{name}` has requires_grad, but fastfeat has no autograd. Detach it."
            )
        if value.is_complex() or (value.element_size() < 4 and value.is_floating_point()):
            raise InputError(f"`{name}` is {value.dtype}. Convert it to float32.")
        value = (value.detach() if value.requires_grad else value).numpy()
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise InputError(f"`{name}` must hold real numbers, not {array.dtype}.")
    return array


def plain_tensor(name: str, value: Any, *dtypes: type) -> Array:
    """For originals that take only tensors, and whose result follows the tensor's kind."""
    torch = sys.modules["torch"]
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        raise InputError(f"`{name}` is a {type(value).__name__}, not a plain tensor.")
    array = to_array(name, value)
    if array.dtype not in (dtypes or (np.float32,)):
        raise InputError(f"`{name}` is {value.dtype}. Convert it to float32.")
    # Forward-mode gradients leave `requires_grad` false.
    if torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
        raise InputError(f"`{name}` carries a gradient, but fastfeat has no autograd.")
    return array


def plain_layer(layer: Any, *classes: type) -> Any:
    """A torch module inside another, whose own `forward` is not going to be called."""
    attributes = vars(layer)
    hooked = attributes["_forward_hooks"] or attributes["_forward_pre_hooks"]
    if type(layer) not in classes or hooked or "forward" in attributes:
        raise InputError(f"Its {type(layer).__name__} has been replaced or has hooks.")
    return layer


def torch_noise(signals: Array, shape: tuple[int, ...] | None = None) -> Array:
    """The very noise that an original would draw from torch's generator, to add to `signals`."""
    check_finite(signals.ravel())  # Were the call declined later, the original would draw again.
    torch = sys.modules["torch"]
    return torch.randn(shape or signals.shape, dtype=getattr(torch, signals.dtype.name)).numpy()


def like(template: object, array: Array) -> Any:
    """As a tensor, if `template` is one."""
    return sys.modules["torch"].from_numpy(array) if is_tensor(template) else array


@functools.cache
def _torch() -> Any:
    try:
        import torch
    except ImportError:
        return None
    return torch


def tensor_if_possible(array: Array) -> Any:
    """For originals that always give a tensor. Without torch, the array stays as it is."""
    return _torch().from_numpy(array) if _torch() else array


def random_seed(template: object = None) -> int:
    """From the generator that the original would use, so that seeding that one still works."""
    if is_tensor(template):
        return int(sys.modules["torch"].randint(1 << 62, ()))
    return int(np.random.randint(1 << 31))
