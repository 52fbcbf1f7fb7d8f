"""An option is declared once; its keyword, flag, config line and help all come from that."""

import dataclasses
import functools
import math
import numbers
import operator
import typing
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastfeat._base.errors import KeywordError, OptionError, did_you_mean

T = TypeVar("T")

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_BOOLEANS = {"true": True, "t": True, "1": True, "": True, "false": False, "f": False, "0": False}


class Option(NamedTuple):
    name: str
    kind: type
    default: Any
    help: str

    def check(self, value: Any) -> Any:
        """The value as a plain Python object of the option's type."""
        if value is None and self.default is None:
            return None
        if self.kind is bool and isinstance(value, numbers.Integral | np.bool_) and value in (0, 1):
            return bool(value)
        if self.kind is str and isinstance(value, str):
            return value
        if self.kind in (int, float) and isinstance(value, numbers.Real):
            if not abs(value) <= _FLOAT32_MAX:  # type: ignore[operator]
                raise OptionError(f"`{self.name}` must be a finite float32, not {value}.")
            if self.kind is float or value == math.floor(value):
                return (float if self.kind is float else math.floor)(value)
        raise KeywordError(f"`{self.name}` must be {_DESCRIPTIONS[self.kind]}, not {value!r}.")

    def parse(self, text: str | None) -> Any:
        """The value that a flag spells; None stands for a flag with no `=`."""
        if text is None and self.kind is not bool:
            raise OptionError(f"`{self.name}` needs a value: write `{self.name}`=VALUE.")
        text = (text or "").strip()
        try:
            return self.check(_BOOLEANS[text.lower()] if self.kind is bool else self.kind(text))
        except (KeyError, ValueError):
            hint = " Write decimals with a point." if "," in text else ""
            raise OptionError(
                f"`{self.name}` must be {_DESCRIPTIONS[self.kind]}, not {text!r}.{hint}"
            ) from None


def option(default: T, help: str) -> T:
    """Declare a field of a dataclass of options."""
    return dataclasses.field(default=default, metadata={"help": help})


def plain_type(annotation: Any) -> type:
    """The T of `T` or of `T | None`."""
    return (typing.get_args(annotation) or (annotation,))[0]


def options_of(cls: Any) -> dict[str, Option]:
    return _declared_options(cls)


@functools.cache
def _declared_options(cls: Any) -> dict[str, Option]:
    return {
        field.name: Option(
            field.name, plain_type(field.type), field.default, field.metadata["help"]
        )
        for field in dataclasses.fields(cls)
    }


def check_names(names: Iterable[str], known: Mapping[str, Option]) -> None:
    for name in names:
        if name not in known:
            raise KeywordError(f"There is no option `{name}`.{did_you_mean(name, known)}")


def require(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise OptionError(f"`{name}` is {value!r}, but must be {rule}.")


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise KeywordError(f"`{name}` must be a whole number, not {value!r}.") from None
    if not low <= number <= high:
        raise OptionError(f"`{name}` is {number}, but must be from {low} to {high}.")
    return number


def one_of(name: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        hint = did_you_mean(str(value), choices, quote="'")
        raise OptionError(f"`{name}` is {value!r}, but must be one of {', '.join(choices)}.{hint}")


def describe(cls: Any) -> str:
    """The options as the parameter list of a numpydoc docstring."""
    return "\n".join(
        f"{each.name} : {each.kind.__name__}, default {each.default!r}\n    {each.help}"
        for each in options_of(cls).values()
    )


def changed_options(options: object) -> dict[str, Any]:
    """The options that differ from their defaults."""
    known = options_of(type(options))
    return {n: getattr(options, n) for n in known if getattr(options, n) != known[n].default}


class Options:
    """The base of a frozen dataclass whose fields are all declared with `option`."""

    if not typing.TYPE_CHECKING:  # Type checkers should see the dataclass's own keywords.

        def __new__(cls, *args, **options):
            check_names(options, options_of(cls))
            return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, each in options_of(type(self)).items():
            object.__setattr__(self, name, each.check(getattr(self, name)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and changed_options(self) == changed_options(other)

    def __hash__(self) -> int:
        return hash((type(self), *changed_options(self).items()))

    def __reduce__(self) -> tuple[Any, ...]:
        # Only public names are stored, so that a pickle opens in every later release.
        return functools.partial(type(self), **changed_options(self)), ()

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in changed_options(self).items())
        return f"{type(self).__name__}({changed})"
