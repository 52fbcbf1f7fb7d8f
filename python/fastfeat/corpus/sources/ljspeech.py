"""LJSpeech: metadata.csv, whose lines are ID|text|normalized text, and wavs/ID.wav."""

import os
from pathlib import Path

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, file_entry, stem_of
from fastfeat.corpus.sources.settings import SourceOptions

SPEAKER = "LJ"


def _metadata(given: CorpusPath) -> Path:
    """A folder may be the corpus's, or the one that it was unpacked in."""
    found = given.tree.paths_named("metadata.csv")
    return found[0] if len(found) == 1 else given.path


def _audio_by_id(metadata: Path) -> dict[str, str]:
    folder = os.path.abspath(metadata.with_name("wavs"))
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return {
        stem_of(name): os.path.join(folder, name) for name in names if walking.is_audio_name(name)
    }


def _recognises(given: CorpusPath) -> bool:
    metadata = _metadata(given)
    lines = CorpusPath(metadata).first_lines
    if not mostly(lines, lambda line: "|" in line):
        return False
    audio = _audio_by_id(metadata)
    return any(line.partition("|")[0].strip() in audio for line in lines)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    metadata, builder = _metadata(given), CorpusBuilder()
    audio, used = _audio_by_id(metadata), set()
    for line in manifests.lines(metadata):
        place = f"{metadata}:{line.number}"
        with builder.failing_alone(place):
            name, *texts = map(str.strip, line.text.split("|"))  # Quotes are plain text.
            if len(texts) not in (1, 2):
                raise InputError("The line must be ID|text or ID|text|normalized text.")
            if name not in audio:
                raise InputError(f"There is no wavs/{name}.wav.")
            used.add(audio[name])
            text = texts[-1] or texts[0]
            builder.add(Row(name, file_entry(audio[name]), SPEAKER, text, place=place))
    present = [file.path for file in given.tree.audio] or list(audio.values())
    unlisted = [path for path in present if path not in used]
    builder.count(f"Audio files that {metadata} does not list", unlisted)
    return builder.build(for_kaldi=given.for_kaldi)


SOURCE = Source("ljspeech", "an LJSpeech folder", recognises=_recognises, read=_read)
