"""`python -m fastfeat.compat`: runs a program as `python` itself would, but under the hook.

runpy takes its `__main__` away again when the last line has run, which breaks the threads and
exit handlers that still pickle things from it.
"""

import builtins
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, SourcelessFileLoader
from importlib.util import find_spec
from types import CodeType, ModuleType, TracebackType
from typing import Any

from fastfeat.compat import install

USAGE = """\
usage: python -m fastfeat.compat [--report] (SCRIPT | -m MODULE | -c CODE | -) [ARGS...]

Run a Python program unchanged, with its audio loading and features on fastfeat.
A call that fastfeat cannot honour goes to the library that the program asked for.
Python's own options come first, as in: python -u -m fastfeat.compat train.py

  --report  At exit, list the calls that ran on fastfeat, those that did not, and their times."""


def main(words: list[str]) -> int:
    report = words[:1] == ["--report"]
    run: Callable[[str, list[str]], None]
    match words[1:] if report else words:
        case ["-h" | "--help", *_]:
            print(USAGE)
            return 0
        case ["-m", name, *arguments]:
            run = run_module
        case [word, *arguments] if word.startswith("-m") and word != "-m":
            run, name = run_module, word.removeprefix("-m")
        case ["-" as name, *arguments]:
            run = run_stdin
        case ["--", name, *arguments]:
            run = run_path
        case ["-c", name, *arguments]:
            run = run_source
        case [name, *arguments] if not name.startswith("-"):
            run = run_path
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    install(report=report)
    try:
        run(name, arguments)
    except NoProgramError as error:
        print(f"fastfeat.compat: {error}", file=sys.stderr)
        return error.status
    except (Exception, KeyboardInterrupt) as error:
        shorten_traceback(error.__traceback__)
        raise
    return 0


class NoProgramError(Exception):
    status = 2  # Python's own, as is the next.


class NoModuleError(NoProgramError):
    status = 1


def run_source(source: str, arguments: list[str]) -> None:
    _set_first_path("")
    _run_as_main(compile(source, "<string>", "exec"), ["-c", *arguments])


def run_stdin(dash: str, arguments: list[str]) -> None:
    _set_first_path("")
    code = compile(sys.stdin.buffer.read(), "<stdin>", "exec")
    _run_as_main(code, [dash, *arguments], __file__="<stdin>", __cached__=None)


def run_module(name: str, arguments: list[str]) -> None:
    sys.argv = ["-m", *arguments]
    try:
        spec = find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            spec = find_spec(f"{name}.__main__")
    except ImportError as error:
        raise NoModuleError(f"Cannot run the module {name}: {error}.") from None
    if spec is None:
        raise NoModuleError(f"There is no module {name}, or it is a package without __main__.")
    _run_spec(spec, [str(spec.origin), *arguments])


def run_path(path: str, arguments: list[str]) -> None:
    """A script, compiled or not, or a folder or zip file that holds a __main__.py."""
    whole = os.path.abspath(path)
    if spec := PathFinder.find_spec("__main__", [whole]):
        _set_first_path(whole)
        _run_spec(spec, [path, *arguments])
        return
    compiled = whole.endswith(".pyc")
    loader: Any = (SourcelessFileLoader if compiled else SourceFileLoader)("__main__", whole)
    try:
        # A source loader's `get_code` would leave a script's bytecode in __pycache__.
        code = loader.get_code(None) if compiled else compile(loader.get_data(whole), whole, "exec")
    except OSError as error:
        raise NoProgramError(f"Cannot open {path}: {error.strerror}.") from None
    _set_first_path(os.path.dirname(os.path.realpath(path)))
    _run_as_main(code, [path, *arguments], __file__=whole, __cached__=None, __loader__=loader)


def shorten_traceback(frames: TracebackType | None) -> None:
    """Have the error that ends the program shown from the first of `frames` that is its own.

    The error itself must still reach Python, which picks the exit status, or dies of the signal.
    """
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    show = sys.excepthook
    sys.excepthook = lambda kind, error, _: show(kind, error.with_traceback(frames), frames)


def _set_first_path(folder: str) -> None:
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder


def _run_spec(spec: ModuleSpec, argv: list[str]) -> None:
    loader: Any = spec.loader
    if (code := loader.get_code(spec.name)) is None:
        raise NoModuleError(f"The module {spec.name} has no Python code to run.")
    _run_as_main(
        code,
        argv,
        __file__=spec.origin,
        __cached__=getattr(spec, "cached", None),
        __loader__=loader,
        __package__=spec.parent,
        __spec__=spec,
    )


def _run_as_main(code: CodeType, argv: list[str], **attributes: object) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    if sys.version_info >= (3, 15):  # Modules no longer have it.
        attributes.pop("__cached__", None)
    vars(main).update(attributes, __builtins__=builtins)
    sys.argv = argv
    exec(code, vars(main))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
