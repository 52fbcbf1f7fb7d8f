"""The former name of a module, for those that still import it."""

from fastfeat.corpus.sources.walking import AudioPath, lone_folder, suffix_of
from fastfeat.corpus.sources.walking import FolderTree as Tree

__all__ = ["AudioPath", "Tree", "lone_folder", "suffix_of"]
