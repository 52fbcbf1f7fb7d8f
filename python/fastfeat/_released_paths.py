"""Release 0.1.0 pickled some classes under private paths. Those pickles stay loadable."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each path, and the classes that were there. One that is still a real module must go on offering
# them, by an import or through `released_name`.
PATHS = {
    "align.aligner": ("Alignment", "Interval"),
    "align.outputs": ("AlignmentReport",),
    "corpus.executors": ("Progress",),
    "corpus.extraction": ("ExtractionReport",),
    "corpus.repair": ("RepairReport",),
    "errors": ("FastfeatError", "FastfeatWarning", "FileError", "InputError", "OptionError"),
    "io.audio": ("Audio",),
}


def released_name(module: str, name: str) -> object:
    """What `module` once called `name`."""
    path = module.removeprefix("fastfeat.")
    if (path, name) == ("errors", "KeywordError"):
        return import_module("fastfeat._base.errors").KeywordError
    if name not in PATHS[path]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(sys.modules["fastfeat"], name)


class _Retired(ModuleType):
    def __getattr__(self, name: str) -> object:
        return released_name(self.__name__, name)


class RetiredPathFinder:
    """Stands last in `sys.meta_path`, so it is asked only for modules that no longer exist."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package == "fastfeat" and rest in PATHS:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Retired(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
