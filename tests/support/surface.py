"""Describes public names as lines of text, which tests pin."""

import dataclasses
import inspect

# These are returned, never built by users.
NO_CONSTRUCTOR = ("Stream", "Table", "TableReader", "TableWriter")
SPECIAL_METHODS = ("__call__", "__enter__", "__getitem__", "__setitem__", "__iter__", "__len__")


def spell(parameter):
    default = parameter.default
    plain = parameter.replace(annotation=parameter.empty, default=parameter.empty)
    if default is parameter.empty:
        return str(plain)
    return f"{plain}={getattr(default, '__name__', None) or repr(default)}"


def describe_call(name, function):
    """Keywords get a line each, so that a new one changes no old line."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    yield f"{name}({', '.join(spell(p) for p in parameters if p.kind is not p.KEYWORD_ONLY)})"
    yield from (f"{name}(*, {spell(p)})" for p in parameters if p.kind is p.KEYWORD_ONLY)


def describe_class(name, cls):
    if issubclass(cls, Exception):
        yield f"{name}: {', '.join(base.__name__ for base in cls.__bases__)}"
        return
    if cls.__name__ not in NO_CONSTRUCTOR:
        yield from describe_call(name, cls)
    fields = {f.name for f in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    own = [base for base in cls.__mro__ if base.__module__.startswith("fastfeat")]
    for member in {member for base in own for member in vars(base)} - fields:
        if not member.startswith("_") or member in SPECIAL_METHODS:
            value = getattr(cls, member)
            place = f"{name}.{member}"
            yield from describe_call(place, value) if inspect.isroutine(value) else [place]


def describe_module(module, path=None):
    """`path` is the name by which users import it, if that is not its own."""
    for member in module.__all__:
        name, value = f"{path or module.__name__}.{member}", getattr(module, member)
        if inspect.ismodule(value):
            yield name
        else:
            yield from (describe_class if inspect.isclass(value) else describe_call)(name, value)
