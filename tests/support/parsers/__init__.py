"""Every parser of ours as a function of bytes. On any input, each may raise only a FastfeatError.

Each module here has SEEDS, valid inputs for each of its parsers, and perhaps FINDINGS: pairs of a
parser and an input that fuzzing found.
"""

import importlib
import io
import pkgutil
import warnings

import fastfeat


def as_file(data):
    return io.BufferedReader(io.BytesIO(data))


def survives(parser, data):
    """Whether the input parsed. Any warning but ours is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", fastfeat.FastfeatWarning)
        try:
            parser(data)
        except fastfeat.FastfeatError:
            return False
    return True


_MODULES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
SEEDS = {parser: seeds for module in _MODULES for parser, seeds in module.SEEDS.items()}
FINDINGS = [finding for module in _MODULES for finding in getattr(module, "FINDINGS", ())]
