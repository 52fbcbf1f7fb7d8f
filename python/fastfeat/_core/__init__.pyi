# One stub for each file in csrc/bindings. At run time they are one module.
# ruff: noqa: F403
from fastfeat._core.align import *
from fastfeat._core.audio import *
from fastfeat._core.corpus import *
from fastfeat._core.features import *
from fastfeat._core.filtering import *
from fastfeat._core.g2p import *
from fastfeat._core.matrix import *
from fastfeat._core.mp3 import *
from fastfeat._core.pitch import *
from fastfeat._core.training import *

def isa() -> str: ...
