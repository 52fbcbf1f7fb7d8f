"""The former name of a module, for those that still import it."""

from fastfeat.corpus.sources.corpus_path import CorpusPath, Source

__all__ = ["CorpusPath", "Source"]
