"""Kaldi's data directory."""

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import utterance_columns
from fastfeat.datadir.utterance_columns import Listing
from fastfeat.io.audio.segments import parse_segment


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """Searching a million new records for garbage would take longer than making them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _corpus_of(listed: Listing) -> Corpus:
    corpus = Corpus([], dict(listed.unusable), listed.remarks, listed.others)
    warped = listed.has_warps
    if not (listed.segments or warped) and all(listed.audio):  # The usual case, in bulk.
        audio = cast(list[str], listed.audio)
        columns = (listed.keys, audio, listed.speakers, listed.texts)
        with _no_collections():
            corpus.utterances = list(map(Utterance, *columns))
        return corpus
    for row, key in enumerate(listed.keys):
        try:
            speaker = listed.speakers[row]
            segment = parse_segment(listed.segments[row]) if listed.segments else None
            if not (entry := listed.audio[row]):
                recording = segment.recording if segment else key
                raise InputError(f"wav.scp names no audio for the recording {recording}.")
            warp = listed.warp_of(key, speaker) if warped else None
            text = listed.texts[row]
            corpus.utterances.append(Utterance(key, entry, speaker, text, segment, warp=warp))
        except InputError as error:
            corpus.failed[key] = str(error)
    return corpus


def read_audio_lists(folder: Path) -> Corpus:
    """Only what Kaldi's feature scripts read."""
    return _corpus_of(utterance_columns.read_audio_listing(folder))


def _recognises(given: CorpusPath) -> bool:
    if given.is_folder:
        return utterance_columns.holds_audio_list(given.path)
    return given.is_file and utterance_columns.is_audio_list_of_its_folder(
        given.path, with_speakers=given.with_utt2spk
    )


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    folder = given.path if given.is_folder else given.path.parent
    return _corpus_of(utterance_columns.read_listing(folder, with_speakers=given.with_utt2spk))


SOURCE = Source(
    name="kaldi", description="a Kaldi data directory", recognises=_recognises, read=_read
)
