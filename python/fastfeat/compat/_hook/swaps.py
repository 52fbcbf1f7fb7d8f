"""Puts a dispatcher in the place of a function or a class. Each swap returns its undoing."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from fastfeat.compat._hook import ledger
from fastfeat.compat._hook.dispatch import Dispatcher
from fastfeat.compat._hook.reliance import Reliance
from fastfeat.compat._hook.targets import Target

Undo = Callable[[], None]


def swap(module: ModuleType, target: Target) -> Undo | None:
    original: Any = module
    for name in target.name.split("."):
        original = getattr(original, name, None)
    if isinstance(original, type):
        return _swap_class(original, target)
    while hasattr(original, "__wrapped__"):  # Decorators stay in force.
        original = original.__wrapped__
    # A function from elsewhere is the program's own replacement.
    at_home = getattr(original, "__globals__", None) is vars(module)
    if at_home and not original.__closure__:
        return _swap_code(original, target, _reliance_of(original, module, target))
    ledger.count(target.label, "left alone: it is missing in this version, or has been replaced")
    return None


def _reliance_of(function: FunctionType, module: ModuleType, target: Target) -> Reliance:
    reliance = Reliance(target.library)
    if class_name := target.name.rpartition(".")[0]:
        cls = getattr(module, class_name)
        reliance.add_uses(function, [cls])
        reliance.add_methods_of(cls)
    else:
        reliance.add_uses(function)
    for name in target.layers:
        if layer := getattr(module, name, None):
            reliance.add_names(vars(layer), {"forward", "_forward_strided"}, [layer])
    return reliance


def _trampoline(*args: Any, _fastfeat_dispatcher: Any, **keywords: Any) -> Any:
    return _fastfeat_dispatcher.call(args, keywords)


def _swap_code(function: FunctionType, target: Target, reliance: Reliance) -> Undo:
    """The function stays the same object, so every reference that a program holds is covered."""
    import inspect  # The library has imported it by now.

    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    functools.update_wrapper(original, function)
    del vars(original)["__wrapped__"]
    original.__kwdefaults__ = function.__kwdefaults__
    # `inspect`, and so TorchScript, find the signature and the source through `__wrapped__`.
    vars(function)["__wrapped__"] = original
    vars(function)["__signature__"] = inspect.signature(original)  # For `getfullargspec`.
    dispatcher = {"_fastfeat_dispatcher": Dispatcher(target, original, reliance)}
    function.__kwdefaults__ = (original.__kwdefaults__ or {}) | dispatcher
    function.__code__ = _trampoline.__code__.replace(co_name=function.__name__)

    def undo() -> None:
        function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
        del vars(function)["__wrapped__"], vars(function)["__signature__"]

    return undo


def _swap_class(original: type, target: Target) -> Undo:
    """A compiled class has no code to swap, so each module's name for it is bound anew."""
    dispatcher = Dispatcher(target, original, Reliance(target.library))

    class Dispatching(type(original)):  # type: ignore[misc]
        """Classes that a program derives from the new one behave as the original's do."""

        def __call__(cls, *args: Any, **keywords: Any) -> Any:
            if cls is replacement:
                return dispatcher.call(args, keywords)
            return super().__call__(*args, **keywords)

        def __instancecheck__(cls, instance: object) -> bool:
            if cls is replacement:
                return isinstance(instance, original)
            return super().__instancecheck__(instance)

    names = {"__module__": target.module, "__doc__": original.__doc__}
    replacement: type = Dispatching(original.__name__, (original,), names)
    _rebind(original, replacement)
    return functools.partial(_rebind, replacement, original)


def _rebind(old: type, new: type) -> None:
    for module in sys.modules.copy().values():
        if issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # This wakes no lazy module.
            names.update({name: new for name, value in names.copy().items() if value is old})
