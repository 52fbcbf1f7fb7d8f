"""Decides for each call whether fastfeat or the original makes it."""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from types import FunctionType
from typing import Any

from fastfeat.compat._hook import report
from fastfeat.compat._hook.targets import TESTED_VERSIONS, Target

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# The mean difference, over the mean size. Rounding gives a hundredth of this, or less.
_TOLERANCE = 1e-4
_COMPARED = "compared with the original: the version is untested"
_MOST_SECONDS_BEFORE_A_FORK = 5.0


class _ThreadState(threading.local):
    declined = False  # A declined call is the original's throughout, with what it calls.
    calls = 0


class _ForkGuard:
    """Makes a fork wait until other threads have left fastfeat's code.

    That code imports modules on first use. A child would inherit such a module's lock, without the
    thread that is to release it. The wait is bounded, since that thread may be waiting for the one
    that forks; the child then keeps to the originals.
    """

    def __init__(self) -> None:
        self._gate = threading.RLock()
        self._inside: list[int] = []  # A thread is listed once for each call that it is in.
        self._stranded = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._wait, after_in_parent=self._gate.release, after_in_child=self._restart
            )

    def __enter__(self) -> None:
        if self._stranded:
            raise RuntimeError("The process was forked while another thread was in fastfeat.")
        thread = threading.get_ident()
        with contextlib.nullcontext() if thread in self._inside else self._gate:
            self._inside.append(thread)

    def __exit__(self, *_: object) -> None:
        self._inside.remove(threading.get_ident())

    def _others_inside(self) -> bool:
        return bool(set(self._inside) - {threading.get_ident()})

    def _wait(self) -> None:
        self._gate.acquire()
        deadline = time.monotonic() + _MOST_SECONDS_BEFORE_A_FORK
        while not self._stranded and self._others_inside() and time.monotonic() < deadline:
            time.sleep(0.001)

    def _restart(self) -> None:
        self._stranded = self._others_inside()
        self._gate.release()


_this_thread, _fork_guard = _ThreadState(), _ForkGuard()


class Dispatcher:
    def __init__(
        self,
        target: Target,
        original: Callable[..., Any],
        replaced_name: Callable[[Arguments], str | None],
    ) -> None:
        self._target, self._original, self._replaced_name = target, original, replaced_name
        self._substitute: Callable[..., Any] | None = None
        self._unusable = ""  # Why no call can go to the substitute.
        self._trusted = False

    def call(self, args: Arguments, keywords: Keywords) -> Any:
        target = self._target
        if target.only_if and not target.only_if(*args, **keywords):
            return self._original(*args, **keywords)
        if _is_compiling() or _this_thread.declined:
            return self._original(*args, **keywords)
        _this_thread.calls += 1
        began = time.perf_counter()
        try:
            with _fork_guard:
                if not (self._substitute or self._unusable):
                    self._load()
                    began = time.perf_counter()
                trusted, result = self._trusted, self._call_substitute(args, keywords)
        except Exception as error:  # Whatever the cause, the original knows what to do or say.
            outcome = f"declined: {str(error) or repr(error)}"
            alone = not (target.has_parts or self._unusable)
        else:
            if trusted:
                report.count(target.label, report.RAN, time.perf_counter() - began)
                return result
            theirs = self._call_original(args, keywords, _COMPARED, began, alone=True)
            # An untested version may do other things behind the same signature.
            if not same_results(result, theirs):
                self._unusable = "its results in this version are not the ones that fastfeat knows"
            # An input that both hand back as it is proves nothing.
            self._trusted = result is not theirs
            return theirs
        return self._call_original(args, keywords, outcome, began, alone)

    def _load(self) -> None:
        """At the first call, since the substitutes import numpy and the core."""
        target = self._target
        try:
            substitute = find_substitute(target)
        except Exception as error:
            self._unusable = f"fastfeat's version cannot be loaded: {error}"
            return
        if not (isinstance(self._original, type) or takes_same_calls(substitute, self._original)):
            self._unusable = "its signature in this version is not the one that fastfeat knows"
            return
        version = str(getattr(sys.modules.get(target.library), "__version__", ""))
        tested = version.partition("+")[0] in TESTED_VERSIONS[target.library]
        self._trusted, self._substitute = tested or not target.repeatable, substitute

    def _call_substitute(self, args: Arguments, keywords: Keywords) -> Any:
        if self._unusable or not self._substitute:
            raise RuntimeError(self._unusable)
        if name := self._replaced_name(args):
            raise RuntimeError(f"The program has replaced `{name}`, which the call relies on.")
        _require_plain_arrays((*args, *keywords.values()))
        if torch := sys.modules.get("torch"):
            _require_plain_torch(torch)
        if self._trusted:
            return self._substitute(*args, **keywords)
        with random_state_kept():
            return self._substitute(*args, **keywords)

    def _call_original(
        self, args: Arguments, keywords: Keywords, outcome: str, began: float, alone: bool
    ) -> Any:
        """With `alone`, the covered functions that it calls stay the originals too."""
        _this_thread.declined = alone
        try:
            return self._original(*args, **keywords)
        finally:
            _this_thread.declined = False
            report.count(self._target.label, outcome, time.perf_counter() - began)


def note_if_uncovered(label: str, call: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Make a call, and put it into the report if it reaches no covered function."""
    before, began = _this_thread.calls, time.perf_counter()
    result = call(*args, **keywords)
    if _this_thread.calls == before:
        outcome = "left alone: it computed no features that fastfeat covers"
        report.count(label, outcome, time.perf_counter() - began)
    return result


def find_substitute(target: Target) -> Any:
    module, _, name = target.substitute.partition(":")
    return functools.reduce(getattr, name.split("."), import_module(f"fastfeat.compat.{module}"))


def takes_same_calls(ours: Callable[..., Any], theirs: Callable[..., Any]) -> bool:
    """Ours may have keywords that only later versions of theirs have."""
    import inspect

    def parameters(function: Callable[..., Any]) -> list[tuple[Any, ...]]:
        return [
            # Defaults that are functions cannot be compared.
            (each.name, each.kind, None if isinstance(each.default, FunctionType) else each.default)
            for each in inspect.signature(function).parameters.values()
            if each.kind is not each.KEYWORD_ONLY or each.name in their_names
        ]

    their_names = inspect.signature(theirs).parameters
    try:
        return parameters(ours) == parameters(theirs)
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
    np = sys.modules["numpy"]
    arrays = (each.detach().numpy() if hasattr(each, "detach") else each for each in (ours, theirs))
    ours, theirs = (np.nan_to_num(each.astype(np.result_type(each, float))) for each in arrays)
    return bool(abs(ours - theirs).sum() <= _TOLERANCE * abs(theirs).sum())


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    """So that the original then draws the same dither, and the program sees one draw."""
    np, torch = sys.modules["numpy"], sys.modules.get("torch")
    numpy_state, torch_state = np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)


def _is_compiling() -> bool:
    """torch.compile and torch.export read this code, and must find only the original in it."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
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
