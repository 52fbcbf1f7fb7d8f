"""Which of the core's builds runs here."""

from fastfeat import _core
from fastfeat._base.errors import OptionError
from fastfeat._base.pickling import public


@public
def isa() -> str:
    """The instruction set in use: "avx512", "avx2" or "baseline".

    It is the best one that the CPU has, unless the variable FASTFEAT_ISA names another.
    """
    try:
        return _core.isa()
    except ValueError as error:
        raise OptionError(str(error)) from None
