"""The public name of `fastfeat.compat.torchaudio.kaldi`."""

import sys

from fastfeat.compat.torchaudio import kaldi
from fastfeat.compat.torchaudio.kaldi import *  # noqa: F403  For type checkers.

sys.modules[__name__] = kaldi
