"""The transcript that lies beside an audio file."""

from fastfeat._base.textfile import read_text
from fastfeat.corpus.sources.rows import CorpusBuilder, Row
from fastfeat.corpus.sources.settings import SourceOptions

SUFFIXES = (".lab", ".txt")  # In order of preference.


def rows_of(whole: Row, path: str, options: SourceOptions, builder: CorpusBuilder) -> list[Row]:
    """The utterances that a transcript finds in a recording. `whole` is all of the recording."""
    return [whole._replace(text=read_text(path), transcript=path)]
