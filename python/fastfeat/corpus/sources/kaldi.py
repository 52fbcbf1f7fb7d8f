"""Kaldi's data directory."""

from collections.abc import Mapping
from pathlib import Path

from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.sources import Source
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout
from fastfeat.datadir.layout import FILES, IdMap
from fastfeat.io.audio.segments import parse_segment

_AUDIO_FILES = ("utt2spk", "wav.scp", "segments")
_WARP_FILES = ("spk2warp", "utt2warp")
_MADE_FROM_FEATURES = ("feats.scp", "cmvn.scp", "vad.scp", "utt2dur", "utt2num_frames")


def _warp_of(key: str, speaker: str, tables: Mapping[str, IdMap]) -> float | None:
    for name, owner in (("spk2warp", speaker), ("utt2warp", key)):
        if name in tables:
            try:
                return float(tables[name][owner])
            except (KeyError, ValueError):
                raise InputError(f"{name} has no warp factor for {owner}.") from None
    return None


def _corpus_of(tables: Mapping[str, IdMap]) -> Corpus:
    wav, utt2spk, text = tables["wav.scp"], tables["utt2spk"], tables.get("text", {})
    listing = "segments" if "segments" in tables else "wav.scp"
    warped = any(name in tables for name in _WARP_FILES)
    failed = {key: f"It is not in {listing}." for key in utt2spk if key not in tables[listing]}
    utterances = []
    for key, rest in tables[listing].items():
        try:
            if (speaker := utt2spk.get(key)) is None:
                raise InputError("It is not in utt2spk.")
            segment = parse_segment(rest) if listing == "segments" else None
            recording = segment.recording if segment else key
            if not (entry := wav.get(recording)):
                raise InputError(f"wav.scp names no audio for the recording {recording}.")
            warp = _warp_of(key, speaker, tables) if warped else None
            utterances.append(Utterance(key, entry, speaker, text.get(key), segment, "", warp))
        except InputError as error:
            failed[key] = str(error)
    return Corpus(utterances, failed)


def read_audio_lists(folder: Path) -> Corpus:
    """Only what Kaldi's feature scripts read."""
    layout.require_files(folder, "wav.scp", "utt2spk")
    return _corpus_of(layout.read_files(folder, (*_AUDIO_FILES, *_WARP_FILES)))


def _read(folder: Path, options: SourceOptions) -> Corpus:
    tables = layout.read_files(folder, [name for name in FILES if name not in _MADE_FROM_FEATURES])
    tables.setdefault("utt2spk", {key: key for key in tables.get("segments", tables["wav.scp"])})
    if faults := layout.speaker_order_faults(tables["utt2spk"]):
        raise InputError(f"{folder / 'utt2spk'}: {faults[0][1]}")
    corpus = _corpus_of(tables)
    corpus.carried = tables
    return corpus


SOURCE = Source(
    name="kaldi",
    description="a Kaldi data directory",
    rank=10,
    recognises=lambda path: (path / "wav.scp").is_file(),
    read=_read,
)
