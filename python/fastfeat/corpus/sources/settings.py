"""The options of all sources: keywords and flags of every job that reads a corpus."""

import os
from dataclasses import dataclass
from typing import Any

from fastfeat._base.declared import Options, option, options_of, require

ALL_SPLITS = "all"
GENERAL_OPTIONS = ("split", "allow_pipes", "allow_urls")  # Every source follows these.
TREE_OPTIONS = ("speaker_depth", "speaker_characters", "tiers")
COLUMN_OPTIONS = ("audio_column", "text_column", "speaker_column", "id_column")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SourceOptions(Options):
    """How to read a corpus, where its layout leaves that open."""

    speaker_depth: int | None = option(
        None,
        "In a tree, the folders this deep are the speakers: 1 for SPEAKER/SESSION/FILE. "
        "With 0, each file is its own.",
    )
    speaker_characters: int = option(0, "If not 0, a file name's first so many are its speaker.")
    transcript: str = option("", "The transcript of a single audio file, if it is not beside it.")
    tiers: str = option("", "Of TextGrid and ELAN files, the tiers that are speakers: NAME,NAME.")
    audio_column: str = option("", "A manifest's column with the audio, if not a usual one.")
    text_column: str = option("", "A manifest's column with the transcripts.")
    speaker_column: str = option("", "A manifest's column with the speakers.")
    id_column: str = option("", "A manifest's column with the utterances' ids.")
    split: str = option("", "Of a corpus with several splits, those to read: NAME,NAME or all.")
    allow_pipes: bool = option(False, "Run the shell commands that a wav.scp or manifest holds.")
    allow_urls: bool = option(False, "Fetch the URLs that a local list or manifest names.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.speaker_depth or 0) >= 0, "speaker_depth", self.speaker_depth, "0 or more")
        characters = self.speaker_characters
        require(characters >= 0, "speaker_characters", characters, "0 or more")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> "SourceOptions":
        """Remove these from a job's keywords."""
        if "transcript" in options:
            options["transcript"] = os.fspath(options["transcript"] or "")
        for name in ("tiers", "split"):
            if isinstance(options.get(name), list | tuple):
                options[name] = ",".join(options[name])
        return cls(**{name: options.pop(name) for name in options_of(cls) if name in options})


SOURCE_FLAGS = options_of(SourceOptions)
