"""Turns the hook on and off, in this process and in the workers that it starts."""

import functools
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from fastfeat.compat._hook import report
from fastfeat.compat._hook.dispatch import note_if_uncovered
from fastfeat.compat._hook.patching import Undo, patch
from fastfeat.compat._hook.targets import TARGETS

# Each makes the record that a spawned worker unpickles first. A forked one inherits the hook.
_SPAWNERS = (
    "multiprocessing.spawn",
    "multiprocess.spawn",  # Hugging Face's datasets maps with it.
    "joblib.externals.loky.backend.spawn",
    "loky.backend.spawn",
)
_WATCHED = {*(target.module for target in TARGETS), *_SPAWNERS, "lhotse"}

# The worker does not have the program's `sys.path` yet, and fastfeat may be found only there.
_WORKER_START = """
import sys
sys.path[:] = path
from fastfeat.compat._hook import installation, report
report.join(folder)
installation.Installation()
"""


class Installation:
    """One request for the hook. Undoing it leaves the others in force."""

    def __init__(self) -> None:
        self.in_block = False
        live.append(self)
        if len(live) == 1:
            sys.meta_path.insert(0, _watcher)
            for name, module in sys.modules.copy().items():
                if module is not None and _is_watched(name):
                    _patch_module(module)

    def undo(self) -> None:
        if self in live:
            live.remove(self)
        if not live:
            # A new list, since another thread may be going through the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not _watcher]
            while _undoings:
                _undoings.pop()()

    def __enter__(self) -> None:
        self.in_block = True

    def __exit__(self, *_: object) -> None:
        self.undo()


def _holds_extractors(name: str) -> bool:
    return name.startswith("transformers.models.") and ".feature_extraction_" in name


def _is_watched(name: str) -> bool:
    return name in _WATCHED or _holds_extractors(name)


def _patch_module(module: ModuleType) -> None:
    name = module.__name__
    if not live:  # The hook was undone while the module was being imported.
        return
    _undoings.extend(filter(None, (patch(module, t) for t in TARGETS if t.module == name)))
    if name in _SPAWNERS:
        _wrap(module, "get_preparation_data", _with_worker_start)
    if _holds_extractors(name) and report.folder():
        for cls in filter(_is_audio_extractor, list(vars(module).values())):
            if cls.__module__ == name and "__call__" in vars(cls):
                label = f"transformers.{cls.__name__}"
                _wrap(cls, "__call__", functools.partial(note_if_uncovered, label))
    if name == "lhotse":
        try:  # Manifests that fastfeat 0.1.0 wrote name types that only this module registers.
            import_module("fastfeat.compat.lhotse")
        except Exception as error:
            report.count("lhotse", f"left without the feature types of fastfeat 0.1.0: {error}")


def _is_audio_extractor(cls: object) -> bool:
    bases = cls.__mro__ if isinstance(cls, type) else ()
    return any(base.__name__ == "SequenceFeatureExtractor" for base in bases)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` is called with the function and then its arguments."""
    function = vars(owner)[name]
    setattr(owner, name, functools.wraps(function)(lambda *a, **k: wrapper(function, *a, **k)))
    _undoings.append(functools.partial(setattr, owner, name, function))


class _WorkerStart:
    """Unpickling this installs the hook."""

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_WORKER_START, {"path": sys.path, "folder": report.folder()})


def _with_worker_start(prepare: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    return prepare(*args, **keywords) | {"fastfeat": _WorkerStart()}


class _ImportWatcher:
    """A finder for `sys.meta_path` that lets the others do the finding.

    wrapt has one, but importing wrapt 2.5 takes 77 ms of CPU, against 26 ms for this whole hook,
    in every worker. Its watcher also cannot be removed, takes no patterns and misses reloads.
    """

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _is_watched(name) or name in self._searching:
            return None
        self._searching.add(name)  # Another library's watcher may ask us in turn.
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._searching.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
        return spec


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _patch_module(module)


live: list[Installation] = []
_undoings: list[Undo] = []
_watcher = _ImportWatcher()
