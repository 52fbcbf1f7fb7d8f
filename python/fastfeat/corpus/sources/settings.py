"""The options of all sources. Each is a keyword and a flag of `extract`."""

from dataclasses import dataclass

from fastfeat._base.declared import Options


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SourceOptions(Options):
    """How to read a corpus, where its layout leaves that open."""
