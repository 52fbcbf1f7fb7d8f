"""Carries the hook into spawned workers. Forked ones inherit it."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from fastfeat.compat._hook import ledger
from fastfeat.compat._hook.swaps import Undo

# Each makes the record that a new worker unpickles first, before it imports the program.
SPAWNERS = (
    "multiprocessing.spawn",
    "multiprocess.spawn",  # Hugging Face's datasets maps with it.
    "joblib.externals.loky.backend.spawn",
    "loky.backend.spawn",
)

# The worker does not have the program's `sys.path` yet, and fastfeat may be found only there.
_START = """
import sys
sys.path[:] = path
from fastfeat.compat._hook import installation, ledger
ledger.join(folder)
installation.Installation(libraries).apply()
"""


class _Start:
    """Unpickling this installs the hook."""

    def __init__(self, libraries: frozenset[str]) -> None:
        self._libraries = libraries

    def __reduce__(self) -> tuple[Any, ...]:
        names = {"path": sys.path, "folder": ledger.folder(), "libraries": self._libraries}
        return exec, (_START, names)


def pass_on(spawner: ModuleType, libraries: frozenset[str]) -> Undo:
    prepare: Callable[..., dict[str, Any]] = spawner.get_preparation_data

    @functools.wraps(prepare)
    def prepare_with_hook(*args: Any, **keywords: Any) -> dict[str, Any]:
        return prepare(*args, **keywords) | {"fastfeat": _Start(libraries)}

    vars(spawner)["get_preparation_data"] = prepare_with_hook
    return functools.partial(setattr, spawner, "get_preparation_data", prepare)
