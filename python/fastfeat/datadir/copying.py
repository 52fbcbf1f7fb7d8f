"""The former name of a module, for those that still import it."""

from fastfeat.datadir.renaming import copy_data_dir

__all__ = ["copy_data_dir"]
