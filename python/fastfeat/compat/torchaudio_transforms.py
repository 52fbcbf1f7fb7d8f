"""The public name of `fastfeat.compat.torchaudio.transforms`."""

import sys

from fastfeat.compat.torchaudio import transforms
from fastfeat.compat.torchaudio.transforms import *  # noqa: F403  For type checkers.

sys.modules[__name__] = transforms
