"""Decides for each call whether fastfeat or the original makes it."""

import functools
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

from fastfeat.compat._hook import ledger
from fastfeat.compat._hook.reliance import Reliance
from fastfeat.compat._hook.targets import TESTED_VERSIONS, Target

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class _ThreadState(threading.local):
    declined = False  # A declined call is the original's throughout, with what it calls.
    calls = 0


this_thread = _ThreadState()


class Dispatcher:
    def __init__(self, target: Target, original: Callable[..., Any], reliance: Reliance) -> None:
        self._target, self._original, self._reliance = target, original, reliance
        self._substitute: Callable[..., Any] | None = None
        self._unusable = ""  # Why no call can go to the substitute.
        self._trusted = False

    def call(self, args: Arguments, keywords: Keywords) -> Any:
        torch = sys.modules.get("torch")
        if (torch and _is_compiling(torch)) or this_thread.declined:
            return self._original(*args, **keywords)
        this_thread.calls += 1
        if not (self._substitute or self._unusable):
            self._load()
        if self._unusable:
            ledger.count(self._target.label, f"declined: {self._unusable}")
            return self._original(*args, **keywords)
        try:
            if name := self._reliance.replaced_name(args):
                raise RuntimeError(f"The program has replaced `{name}`, which the call relies on.")
            _require_plain_arrays((*args, *keywords.values()))
            if torch:
                _require_plain_torch(torch)
            result = self._try_substitute(args, keywords)
        except Exception as error:  # Whatever the cause, the original knows what to do or say.
            ledger.count(self._target.label, f"declined: {str(error) or repr(error)}")
        else:
            if not self._trusted:
                return self._compare(result, args, keywords)
            ledger.count(self._target.label, ledger.RAN)
            return result
        if self._target.has_parts:
            return self._original(*args, **keywords)
        return self._decline(args, keywords)

    def _load(self) -> None:
        """At the first call, since the substitutes import numpy and the core."""
        from fastfeat.compat._hook.agreement import same_parameters

        target = self._target
        module, _, name = target.substitute.partition(":")
        try:
            found = import_module(f"fastfeat.compat.{module}")
            substitute: Any = functools.reduce(getattr, name.split("."), found)
        except Exception as error:
            self._unusable = f"fastfeat's version cannot be loaded: {error}"
            return
        if not (isinstance(self._original, type) or same_parameters(substitute, self._original)):
            self._unusable = "its signature in this version is not the one that fastfeat knows"
            return
        version = str(getattr(sys.modules.get(target.library), "__version__", ""))
        tested = version.partition("+")[0] == TESTED_VERSIONS[target.library]
        self._trusted, self._substitute = tested or not target.repeatable, substitute

    def _try_substitute(self, args: Arguments, keywords: Keywords) -> Any:
        assert self._substitute
        if self._trusted:
            return self._substitute(*args, **keywords)
        from fastfeat.compat._hook.agreement import random_state_kept

        with random_state_kept():
            return self._substitute(*args, **keywords)

    def _compare(self, ours: Any, args: Arguments, keywords: Keywords) -> Any:
        """An untested version may do other things behind the same signature."""
        from fastfeat.compat._hook.agreement import same_results

        theirs = self._decline(args, keywords)
        self._trusted = same_results(ours, theirs)
        if not self._trusted:
            self._unusable = "its results in this version are not the ones that fastfeat knows"
        ledger.count(self._target.label, "compared with the original: the version is untested")
        return theirs

    def _decline(self, args: Arguments, keywords: Keywords) -> Any:
        this_thread.declined = True
        try:
            return self._original(*args, **keywords)
        finally:
            this_thread.declined = False


def _is_compiling(torch: Any) -> bool:
    """torch.compile and torch.export read this code, and must find only the original in it."""
    compiler = getattr(torch, "compiler", None)
    return hasattr(compiler, "is_compiling") and compiler.is_compiling()  # type: ignore[union-attr]


def _require_plain_arrays(arguments: Arguments) -> None:
    """An original keeps a subclass's masks or operators, and rounds its steps to float16."""
    numpy = sys.modules["numpy"]
    for argument in arguments:
        if isinstance(argument, numpy.ndarray):
            if type(argument) not in (numpy.ndarray, numpy.memmap):
                raise TypeError(f"An argument is a {type(argument).__name__}, not a plain array.")
            if argument.dtype.char == "e":
                raise TypeError("An argument is float16.")


def _require_plain_torch(torch: Any) -> None:
    # A dispatch mode, such as that of `make_fx`, has no public test.
    if torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack():  # noqa: SLF001
        raise RuntimeError("torch is tracing the call.")
    modes = torch.overrides._get_current_function_mode_stack()  # noqa: SLF001
    # `torch.set_default_device` makes a mode too, but one that changes no result.
    if modes and any(type(mode).__name__ != "DeviceContext" for mode in modes):
        raise RuntimeError("torch has a function mode on.")
    layers = torch.nn.modules.module
    if layers._global_forward_hooks or layers._global_forward_pre_hooks:  # noqa: SLF001
        raise RuntimeError("torch has hooks on every module.")
    if _autocast_test(torch)():
        raise RuntimeError("torch's autocast is on.")


@functools.cache
def _autocast_test(torch: Any) -> Callable[[], bool]:
    if torch.__version__ < "2.4":  # This is no plain string: it compares as a version.
        return torch.is_autocast_cpu_enabled
    return functools.partial(torch.is_autocast_enabled, "cpu")
