"""What a data directory has to align: its features, statistics and transcripts, by speaker."""

from pathlib import Path

import numpy as np

from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat.align import ctm
from fastfeat.align.aligner import Aligner
from fastfeat.align.jobs import Speaker, Utterance
from fastfeat.corpus.make_cmvn import speaker_stats
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.postprocess.cmvn import Stats
from fastfeat.postprocess.matrices import Floats

_FILES = ("text", "feats.scp", "cmvn.scp", "segments", "wav.scp", "reco2file_and_channel")


class Corpus:
    """`utt2spk` may list more utterances than the folder, if some lost their features."""

    def __init__(self, folder: Path, aligner: Aligner, utt2spk: Table, failed: Table) -> None:
        layout.require_files(folder, "text")
        self.tables = tables = layout.read_files(folder, _FILES)
        self.failed = {key: "It is not in utt2spk." for key in tables["text"] if key not in utt2spk}
        self.failed.update(failed)
        self.places: dict[str, ctm.Place] = {}
        self._folder, self._utt2spk = folder, utt2spk
        self._loader = Loader(DECODERS["matrix"])
        self._check_dimension(aligner)
        self._stats = self._read_stats() if aligner._front_end.needs_stats else None
        groups = layout.utterances_by_speaker(utt2spk)
        self.speakers = [self._speaker(name, keys) for name, keys in groups.items()]
        self.speaker_sizes = [len(keys) for keys in groups.values()]

    def _features_or_none(self, location: str) -> Floats:
        try:
            return self._loader.load(location)
        except FastfeatError:  # Its own job will report it.
            return np.zeros((0, 0), np.float32)

    def _check_dimension(self, aligner: Aligner) -> None:
        """Wrong features are wrong for every utterance, so say it once."""
        for features in map(self._features_or_none, self.tables["feats.scp"].values()):
            if len(features):
                try:
                    return aligner._front_end.check(features.shape[1], aligner._search.model.dim)
                except InputError as error:
                    raise located(str(self._folder / "feats.scp"), error) from None
        return None

    def _read_stats(self) -> dict[str, Stats | str]:
        """Each speaker's statistics, or why they cannot be read."""
        index = self.tables["feats.scp"]
        if "cmvn.scp" not in self.tables:
            utt2spk = {key: name for key, name in self._utt2spk.items() if key in index}
            return dict(speaker_stats(utt2spk, index, self._features_or_none))
        loader = Loader(DECODERS["double_matrix"])
        found: dict[str, Stats | str] = {}
        for name, location in self.tables["cmvn.scp"].items():
            try:
                found[name] = loader.load(location)
            except FastfeatError as error:
                found[name] = f"The CMVN statistics of {name} are unreadable: {error}"
        return found

    def _speaker(self, name: str, keys: list[str]) -> Speaker:
        tables, stats = self.tables, None
        if self._stats is not None:
            stats = self._stats.get(name, f"There are no CMVN statistics for the speaker {name}.")
        utterances = []
        for key in keys:
            try:
                for file in ("feats.scp", "text", "segments"):
                    if file in tables and key not in tables[file]:
                        raise InputError(f"It is not in {file}.")
                if isinstance(stats, str):
                    raise InputError(stats)
                if "segments" in tables:
                    self.places[key] = ctm.place_of(key, tables)
            except InputError as error:
                self.failed.setdefault(key, str(error))
                continue
            place = self.places.get(key)
            utterances.append(Utterance(key, tables["feats.scp"][key], tables["text"][key], place))
        return Speaker(name, None if isinstance(stats, str) else stats, utterances)
