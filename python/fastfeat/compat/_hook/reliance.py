"""Notices when a program replaces a helper or a constant that an original relies on.

A substitute knows only the library as it was published.
"""

from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple


class _Binding(NamedTuple):
    namespace: Mapping[str, Any]
    name: str
    value: object


class Reliance:
    """The names that some functions use, directly or not, inside their own library."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._bindings: list[_Binding] = []
        self._followed: set[FunctionType] = set()
        self._methods: set[str] = set()  # Those that the functions call on `self`.

    def replaced_name(self, arguments: Sequence[object]) -> str | None:
        """`arguments` are those of a call, so a method's start with `self`."""
        for namespace, name, value in self._bindings:
            if namespace.get(name) is not value:
                return name
        for name in self._methods:
            if self._is_overridden(arguments[0], name):
                return name
        return None

    def _is_overridden(self, instance: object, name: str) -> bool:
        owner = next(cls for cls in type(instance).__mro__ if name in vars(cls))
        return name in vars(instance) or not self._is_own(owner.__module__)

    def add_uses(self, function: FunctionType, classes: Sequence[type] = ()) -> None:
        """`classes` are those in which a method's attributes may be found."""
        if function in self._followed:
            return
        self._followed.add(function)
        names = set(_names_in(function.__code__))
        members = [function.__globals__[name] for name in names & function.__globals__.keys()]
        modules = [each for each in members if self._is_own_module(each)]
        for owner in (*classes, *modules):
            self.add_names(vars(owner), names, classes)
        self.add_names(function.__globals__, names)

    def add_methods_of(self, cls: type) -> None:
        """Watch for overrides of the methods of `cls` that the names so far include."""
        self._methods.update(
            name
            for _, name, value in self._bindings
            if callable(value) and vars(cls).get(name) is value
        )

    def add_names(
        self, namespace: Mapping[str, Any], names: set[str], classes: Sequence[type] = ()
    ) -> None:
        for name in names & namespace.keys():
            if name.startswith("__"):
                continue
            value = namespace[name]
            self._bindings.append(_Binding(namespace, name, value))
            while isinstance(value, FunctionType) and hasattr(value, "__wrapped__"):
                value = value.__wrapped__
            if isinstance(value, FunctionType) and self._is_own(value.__module__):
                self.add_uses(value, classes)

    def _is_own_module(self, value: object) -> bool:
        return isinstance(value, ModuleType) and self._is_own(value.__name__)

    def _is_own(self, module: str | None) -> bool:
        return str(module).partition(".")[0] == self._library


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
