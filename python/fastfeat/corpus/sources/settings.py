"""The options of all sources. Each is a keyword and a flag of `extract`."""

from dataclasses import dataclass

from fastfeat._base.declared import Options, option, require

COLUMN_OPTIONS = ("audio_column", "text_column", "speaker_column", "id_column")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SourceOptions(Options):
    """How to read a corpus, where its layout leaves that open."""

    speaker_depth: int | None = option(
        None,
        "In a tree, the folders this deep are the speakers: 1 for SPEAKER/SESSION/FILE. "
        "With 0, each file is its own.",
    )
    audio_column: str = option("", "A manifest's column with the audio, if not a usual one.")
    text_column: str = option("", "A manifest's column with the transcripts.")
    speaker_column: str = option("", "A manifest's column with the speakers.")
    id_column: str = option("", "A manifest's column with the utterances' ids.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.speaker_depth or 0) >= 0, "speaker_depth", self.speaker_depth, "0 or more")
