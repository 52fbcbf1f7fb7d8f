"""The transcript that lies beside an audio file: plain text, tiers of annotations, or subtitles."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fastfeat._base import manifest
from fastfeat._base.errors import InputError, examples
from fastfeat._base.textfile import read_text
from fastfeat.corpus.records import TypedText
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.transcripts.elan import read_elan
from fastfeat.corpus.sources.transcripts.lines import parse_cues, parse_plain
from fastfeat.corpus.sources.transcripts.subtitles import read_srt, read_vtt
from fastfeat.corpus.sources.transcripts.textgrid import read_textgrid
from fastfeat.corpus.sources.transcripts.tiers import Tier, is_alignment, speakers_among
from fastfeat.corpus.sources.walking import suffix_of
from fastfeat.io.audio.probe import probe

SUFFIXES = (".lab", ".txt", ".textgrid", ".eaf", ".srt", ".vtt")  # In order of preference.
_NEVER_WRITTEN = (".lab", ".txt", ".eaf")
_SAME_SECONDS = 0.01


def _with_text(whole: Row, typed: TypedText) -> Row:
    speech = " ".join(typed.text[line.start : line.end] for line in typed.lines)
    return whole._replace(text=speech, typed=typed)


def _speaker_names(tiers: Sequence[Tier]) -> list[str]:
    """Tiers of one name in one file are told apart by a number."""
    copies: Counter[str] = Counter()
    names = []
    for tier in tiers:
        copies[tier.name] += 1
        numbered = tier.name if copies[tier.name] == 1 else f"{tier.name}_{copies[tier.name]}"
        names.append(tier.participant or numbered)
    return names


class Transcripts:
    """Turns recordings into utterances. If `strict`, text that is not UTF-8 is refused."""

    def __init__(self, options: SourceOptions, *, strict: bool) -> None:
        self._strict = strict
        self._chosen = [name.strip() for name in options.tiers.split(",") if name.strip()]
        # Then an option says who speaks in each file, and a tier's name alone does not.
        self._speakers_are_local = options.speaker_depth is not None or options.speaker_characters
        self._passed_over: dict[str, list[str]] = {}  # The files, for each name of a tier.
        self._manifests: dict[Path, manifest.Manifest] = {}

    def rows(self, whole: Row, paths: Sequence[str]) -> list[Row]:
        """`whole` is all of a recording, and `paths` are its transcripts, the best first."""
        if len(paths) > 1 and suffix_of(paths[0]) not in _NEVER_WRITTEN:
            paths = [path for path in paths if not self._is_result(path)] or paths
        for path in paths:
            row, suffix = whole._replace(transcript=path), suffix_of(path)
            if suffix == ".textgrid":
                found = self._from_textgrid(row, is_last=path == paths[-1])
            elif suffix == ".eaf":
                found = self._from_tiers(row, read_elan(path, row.entry))
            elif suffix in (".srt", ".vtt"):
                cues = read_srt(path) if suffix == ".srt" else read_vtt(path)
                found = [_with_text(row, parse_cues(cues))]
            else:
                text = read_text(path, strict=self._strict, utf16=True)
                found = [_with_text(row, parse_plain(text))]
            if found:
                return found
        return [whole]

    def _is_result(self, path: str) -> bool:
        """Whether `align` wrote it, and nobody has edited it since."""
        for folder in Path(path).parents:
            if folder not in self._manifests:
                self._manifests[folder] = manifest.load(folder)
            if self._manifests[folder].owner(folder, Path(path).relative_to(folder).as_posix()):
                return True
        return False

    def _from_textgrid(self, whole: Row, *, is_last: bool) -> list[Row]:
        grid = read_textgrid(whole.transcript)
        if not (is_last or self._chosen) and any(map(is_alignment, grid.tiers)):
            return []  # It is the result of aligning the next transcript.
        audio = probe(whole.entry, decode=bool(grid.start))
        # Praat can cut out a part and keep its times, but the part's audio starts at 0.
        is_part = grid.start and abs(grid.end - grid.start - audio.duration) <= _SAME_SECONDS
        origin = grid.start if is_part else 0.0
        return self._from_tiers(whole, grid.tiers, origin, is_stereo=audio.channels == 2)

    def _choose(self, tiers: list[Tier], speakers: list[Tier], path: str) -> list[Tier]:
        if not self._chosen:
            for tier in tiers:
                if tier.annotations and tier not in speakers:
                    self._passed_over.setdefault(tier.name, []).append(path)
            return speakers
        if chosen := [tier for tier in tiers if tier.name in self._chosen]:
            return chosen
        names = examples((tier.name for tier in tiers), 10)
        raise InputError(f"{path} has none of the tiers that `tiers` names. It has {names}.")

    def _from_tiers(
        self, whole: Row, tiers: list[Tier], origin: float = 0.0, is_stereo: bool = False
    ) -> list[Row]:
        """As in MFA, the later half of the speakers in a stereo file is on its second channel."""
        speakers = speakers_among(tiers)
        chosen = self._choose(tiers, speakers, whole.transcript)
        on_channels = speakers if all(tier in speakers for tier in chosen) else chosen
        places = {id(tier): place for place, tier in enumerate(on_channels)}
        rows: list[Row] = []
        for tier, name in zip(chosen, _speaker_names(chosen), strict=True):
            is_split = is_stereo and len(places) > 1
            channel = int(places[id(tier)] >= len(places) / 2) if is_split else None
            local = f"{whole.speaker or whole.name}-{name}" if self._speakers_are_local else name
            for text, start, end in tier.annotations:
                row = whole._replace(
                    name=f"{whole.name}-{len(rows) + 1:04}",
                    speaker=local or whole.speaker,
                    span=Span(max(start - origin, 0), max(end - origin, 0), channel),
                    speaker_is_folder=whole.speaker_is_folder and not name,
                )
                rows.append(_with_text(row, TypedText.of(text, name or None)))
        return rows

    def name_unused_tiers(self, builder: CorpusBuilder) -> None:
        tiers = [f"{name} (in {examples(paths, 1)})" for name, paths in self._passed_over.items()]
        if tiers:
            builder.say(
                f"Tiers passed over, as they hold no speaker's sentences: {examples(tiers, 20)}. "
                "Choose tiers with `tiers`."
            )
