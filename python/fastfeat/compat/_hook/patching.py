"""Puts a dispatcher in the place of a function or a class. Each patch returns its undoing."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

from fastfeat.compat._hook import report
from fastfeat.compat._hook.dispatch import Dispatcher
from fastfeat.compat._hook.targets import Target

Undo = Callable[[], None]

_WORKING_METHODS = {"forward", "_forward_strided", "read_audio"}


def patch(module: ModuleType, target: Target) -> Undo | None:
    class_name, _, name = target.name.rpartition(".")
    owner: Any = getattr(module, class_name, None) if class_name else module
    original: Any = getattr(owner, name, None)
    dependencies = _Dependencies(target.library)
    if isinstance(original, type):
        return _replace_class(original, target, Dispatcher(target, original, lambda _: None))
    while hasattr(original, "__wrapped__"):  # Decorators stay in force.
        original = original.__wrapped__
    # A function from elsewhere is the program's own replacement.
    home = getattr(original, "__globals__", {}).get("__name__")
    if not dependencies.is_own(home) or original.__closure__:
        report.count(target.label, "left alone: it is missing in this version, or was replaced")
        return None
    dependencies.add_function(original, [owner] if class_name else [])
    if class_name:
        dependencies.add_methods_of(owner)
    for place, _, name in (path.rpartition(".") for path in target.classes):
        if cls := getattr(sys.modules.get(place, module), name, None):
            dependencies.add_names(vars(cls), _WORKING_METHODS, [cls])
    return _replace_code(original, target, dependencies)


def _trampoline(*args: Any, _fastfeat_dispatcher: Any, **keywords: Any) -> Any:
    return _fastfeat_dispatcher.call(args, keywords)


def _replace_code(function: FunctionType, target: Target, dependencies: "_Dependencies") -> Undo:
    """The function stays the same object, so every reference that a program holds is covered."""
    import inspect  # The library has imported it by now.

    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    functools.update_wrapper(original, function)
    del vars(original)["__wrapped__"]
    original.__kwdefaults__ = function.__kwdefaults__
    # `inspect`, and so TorchScript, find the signature and the source through `__wrapped__`.
    vars(function)["__wrapped__"] = original
    vars(function)["__signature__"] = inspect.signature(original)  # For `getfullargspec`.
    dispatcher = {"_fastfeat_dispatcher": Dispatcher(target, original, dependencies.replaced_name)}
    function.__kwdefaults__ = (original.__kwdefaults__ or {}) | dispatcher
    function.__code__ = _trampoline.__code__.replace(co_name=function.__name__)

    def undo() -> None:
        function.__code__, function.__kwdefaults__ = original.__code__, original.__kwdefaults__
        del vars(function)["__wrapped__"], vars(function)["__signature__"]

    return undo


def _replace_class(original: type, target: Target, dispatcher: Dispatcher) -> Undo:
    """A compiled class has no code to swap, so each module's name for it is bound anew."""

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


class _Dependencies:
    """The helpers and constants that a function uses, directly or not, inside its own library.

    A substitute knows only the library as it was published, so a program that replaces one of
    them must get the original.
    """

    def __init__(self, library: str) -> None:
        self._library = library
        # Three lists in step, so that one `map` checks them all at each call.
        self._namespaces: list[Mapping[str, Any]] = []
        self._names: list[str] = []
        self._values: list[object] = []
        self._followed: set[FunctionType] = set()
        self._methods: set[str] = set()  # Those that the function calls on `self`.

    def replaced_name(self, arguments: Sequence[object]) -> str | None:
        """`arguments` are those of a call, so a method's start with `self`."""
        current = map(operator.getitem, self._namespaces, self._names)
        if True in (replaced := list(map(operator.is_not, current, self._values))):
            return self._names[replaced.index(True)]
        for name in self._methods:
            owner = next(cls for cls in type(arguments[0]).__mro__ if name in vars(cls))
            if name in vars(arguments[0]) or not self.is_own(owner.__module__):
                return name
        return None

    def add_function(self, function: FunctionType, classes: Sequence[type]) -> None:
        """`classes` are those in which a method's attributes may be found."""
        if function in self._followed:
            return
        self._followed.add(function)
        names = set(_names_in(function.__code__))
        members = [function.__globals__[name] for name in names & function.__globals__.keys()]
        modules = [m for m in members if isinstance(m, ModuleType) and self.is_own(m.__name__)]
        for owner in (*classes, *modules):
            self.add_names(vars(owner), names, classes)
        self.add_names(function.__globals__, names, [])

    def add_methods_of(self, cls: type) -> None:
        """Watch for overrides of the methods of `cls` that the names so far include."""
        for name, value in zip(self._names, self._values, strict=True):
            if callable(value) and vars(cls).get(name) is value:
                self._methods.add(name)

    def add_names(
        self, namespace: Mapping[str, Any], names: set[str], classes: Sequence[type]
    ) -> None:
        for name in names & namespace.keys():
            # None is the library's own state before its first use, such as a choice of backend.
            if (value := namespace[name]) is None or name.startswith("__"):
                continue
            self._namespaces.append(namespace)
            self._names.append(name)
            self._values.append(value)
            while isinstance(value, FunctionType) and hasattr(value, "__wrapped__"):
                value = value.__wrapped__
            if isinstance(value, FunctionType) and self.is_own(value.__module__):
                self.add_function(value, classes)

    def is_own(self, module: str | None) -> bool:
        return str(module).partition(".")[0] == self._library


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
