"""Puts transformers' audio extractors that the hook does nothing for into the report."""

import functools
from types import ModuleType
from typing import Any

from fastfeat.compat._hook import ledger
from fastfeat.compat._hook.dispatch import this_thread
from fastfeat.compat._hook.swaps import Undo


def holds_extractors(name: str) -> bool:
    return name.startswith("transformers.models.") and ".feature_extraction_" in name


def watch_extractors(module: ModuleType) -> list[Undo]:
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    return [
        _watch(cls)
        for cls in classes
        if cls.__module__ == module.__name__
        and "__call__" in vars(cls)
        and "SequenceFeatureExtractor" in [base.__name__ for base in cls.__mro__]
    ]


def _watch(cls: type) -> Undo:
    call, label = vars(cls)["__call__"], f"transformers.{cls.__name__}"

    @functools.wraps(call)
    def watched(*args: Any, **keywords: Any) -> Any:
        before = this_thread.calls
        result = call(*args, **keywords)
        if this_thread.calls == before:
            ledger.count(label, "left alone: it computed no features that fastfeat covers")
        return result

    cls.__call__ = watched  # type: ignore[method-assign]
    return functools.partial(setattr, cls, "__call__", call)
