"""Release 0.1.0 pickled its classes and functions under private paths. These stay loadable."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each path, and the public names that were there. One that is still a real module needs no help
# from here, but must go on offering its names.
PATHS = {
    "align.aligner": ("Alignment", "Interval"),
    "align.directory": ("align_data_dir",),
    "align.outputs": ("AlignmentReport",),
    "corpus.executors": ("Progress",),
    "corpus.extract": ("extract",),
    "corpus.extraction": ("ExtractionReport",),
    "corpus.make_cmvn": ("make_cmvn",),
    "corpus.make_features": ("make_fbank", "make_mfcc"),
    "corpus.repair": ("RepairReport", "fix_data_dir"),
    "corpus.validate": ("validate_data_dir",),
    "errors": ("FastfeatError", "FastfeatWarning", "FileError", "InputError", "OptionError"),
    "features.engine": ("isa",),
    "features.functions": ("fbank", "mfcc", "spectrogram"),
    "features.resampler": ("resample",),
    "features.stream": ("Stream",),
    "io.audio": ("Audio", "read_audio"),
    "io.lookup": ("open_table",),
    "io.reader": ("read_table",),
    "io.writer": ("TableWriter", "write_table"),
    "plotting": ("plot",),
    "postprocess.cmvn": ("apply_cmvn", "cmvn_stats", "sliding_cmvn"),
    "postprocess.context": ("add_deltas", "splice", "transform"),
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
