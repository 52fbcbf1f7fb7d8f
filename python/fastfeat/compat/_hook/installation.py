"""Turns the hook on and off. It covers the libraries that any live installation asks for."""

from importlib import import_module
from types import ModuleType

from fastfeat.compat._hook import bystanders, ledger, spawning
from fastfeat.compat._hook.imports import ImportWatcher
from fastfeat.compat._hook.swaps import Undo, swap
from fastfeat.compat._hook.targets import TARGETS


class _Hook:
    def __init__(self, libraries: frozenset[str], reporting: bool) -> None:
        self.libraries, self.reporting = libraries, reporting
        self._targets = [target for target in TARGETS if target.library in libraries]
        self._modules = {*(target.module for target in self._targets), *spawning.SPAWNERS}
        self._watcher = ImportWatcher(self._wants, self._redirect)
        self._undoings: list[Undo] = []

    def start(self) -> None:
        if self.libraries:
            self._watcher.start()

    def stop(self) -> None:
        if self.libraries:
            self._watcher.stop()
        while self._undoings:
            self._undoings.pop()()
        self.libraries = frozenset()  # An import may be under way.

    def _wants(self, name: str) -> bool:
        return name in self._modules or name == "lhotse" or self._watches(name)

    def _watches(self, name: str) -> bool:
        return self.reporting and bystanders.holds_extractors(name)

    def _redirect(self, module: ModuleType) -> None:
        name = module.__name__
        if not self.libraries:
            return
        undoings = (swap(module, target) for target in self._targets if target.module == name)
        self._undoings += filter(None, undoings)
        if name in spawning.SPAWNERS:
            self._undoings.append(spawning.pass_on(module, self.libraries))
        if self._watches(name):
            self._undoings += bystanders.watch_extractors(module)
        if name == "lhotse" and name in self.libraries:
            _register_old_feature_types()


def _register_old_feature_types() -> None:
    """Manifests that fastfeat 0.1.0 wrote name types that only our lhotse module registers."""
    try:
        import_module("fastfeat.compat.lhotse")
    except Exception as error:
        ledger.count("lhotse", f"left without the feature types of fastfeat 0.1.0: {error}")


class Installation:
    """One request for the hook. Undoing it leaves the others in force."""

    def __init__(self, libraries: frozenset[str]) -> None:
        self.libraries = libraries
        self.in_block = False

    def apply(self, *, report: bool = False) -> "Installation":
        if report:
            ledger.report_at_exit()
        if self not in live:
            live.append(self)
        _update_hook()
        return self

    def undo(self) -> None:
        if self in live:
            live.remove(self)
        _update_hook()

    def __enter__(self) -> None:
        self.in_block = True

    def __exit__(self, *_: object) -> None:
        self.undo()


live: list[Installation] = []
_hook = _Hook(frozenset(), reporting=False)


def undo_all() -> None:
    live.clear()
    _update_hook()


def _update_hook() -> None:
    global _hook
    libraries = frozenset(library for each in live for library in each.libraries)
    reporting = ledger.folder() is not None
    if (libraries, reporting) != (_hook.libraries, _hook.reporting):
        _hook.stop()
        _hook = _Hook(libraries, reporting)
        _hook.start()
