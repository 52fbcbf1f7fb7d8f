"""The former name of a module, for those that still import it."""

from fastfeat.datadir.utterance_columns import as_files

__all__ = ["as_files"]
