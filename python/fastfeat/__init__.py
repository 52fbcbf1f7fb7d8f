"""Kaldi's speech front end: features, archives, CMVN, data directories and forced alignment."""

import sys

import lazy_loader

from fastfeat._released_paths import RetiredPathFinder

__version__ = "0.3.0"

sys.meta_path.append(RetiredPathFinder())

# The names in __init__.pyi load on first use, so that a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
