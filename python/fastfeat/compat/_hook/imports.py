"""Calls back when a module has been imported, without importing it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder for `sys.meta_path` that lets the others do the finding."""

    def __init__(self, wants: Callable[[str], bool], notify: Callable[[ModuleType], None]) -> None:
        self._wants, self._notify = wants, notify
        self._searching: set[str] = set()

    def start(self) -> None:
        """Modules that are imported already are notified at once."""
        sys.meta_path.insert(0, self)
        for name, module in sys.modules.copy().items():
            if module is not None and self._wants(name):
                self._notify(module)

    def stop(self) -> None:
        # A new list, since another thread may be going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self._wants(name) or name in self._searching:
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
            spec.loader = _NotifyingLoader(spec, self._notify)  # type: ignore[assignment]
        return spec


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, notify: Callable[[ModuleType], None]) -> None:
        self._spec, self._notify = spec, notify
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._notify(module)
