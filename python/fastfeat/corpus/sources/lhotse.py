"""lhotse's manifests: cuts of one recording, or recordings with the supervisions beside them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fastfeat._base import locations
from fastfeat._base.errors import InputError
from fastfeat.corpus.records import Corpus, Packed
from fastfeat.corpus.sources import splits
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.entries import Entries
from fastfeat.corpus.sources.json_lines import first_objects, objects_in
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import CorpusBuilder, Row, Span, file_entry, speaker_in, words_in
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.times import number_in
from fastfeat.io.audio.known_commands import Effect, checked_effect, with_effects

Values = Mapping[str, Any]

_MANIFEST = re.compile(r".*(cuts|recordings).*\.jsonl(\.gz)?")
_SAME_TIME = 1e-4  # Seconds.
_LESS_THAN_A_WORD = 0.2  # Seconds.
_EFFECTS = {"Resample": ("rate", "target_sampling_rate"), "Speed": ("speed", "factor")}
_EFFECTS |= {"Volume": ("vol", "factor")}
_USED = ("id", "recording_id", "start", "duration", "channel", "text", "speaker", "custom")


def _is_supervision(values: Values) -> bool:
    return values.keys() >= {"id", "recording_id", "start", "duration"} and not any(
        "audio" in key or "path" in key or key == "wav" for key in values
    )


def _is_lhotse(values: Values) -> bool:
    is_cut = "supervisions" in values or str(values.get("type")).endswith("Cut")
    return is_cut or ("sources" in values and "sampling_rate" in values) or _is_supervision(values)


def _counterpart(path: str, own: str, other: str) -> str | None:
    name = locations.name_of(path)
    found = locations.beside(path, name.replace(own, other))
    return found if own in name and locations.is_file(found) else None


def _manifests(given: CorpusPath) -> list[str]:
    """Cuts are made from the recordings beside them, so a folder with both gives the latter."""
    if not given.is_folder:
        return [given.path] if mostly(first_objects(given), _is_lhotse) else []
    paths = [
        p
        for p in given.tree.other_paths
        if ".jsonl" in p and _MANIFEST.fullmatch(locations.name_of(p))
    ]
    paths = [p for p in paths if _counterpart(p, "recordings", "supervisions")] or (
        [] if given.tree.audio else paths
    )
    return [path for path in paths if any(map(_is_lhotse, first_objects(CorpusPath(path))))]


def _channels(values: Values) -> list[int] | None:
    channel = values.get("channel")
    return channel if channel is None or isinstance(channel, list) else [channel]


class _Reader:
    def __init__(self, path: str, options: SourceOptions, builder: CorpusBuilder) -> None:
        self._finder, self._builder = Finder.beside(path, options), builder
        self._entries = Entries(self._finder, allow_pipes=options.allow_pipes)
        self.partly_said: list[str] = []

    def _audio(self, source: Values, effects: Sequence[Effect], place: str) -> str | Packed:
        kind, where = source["type"], source["source"]
        if kind in ("file", "url"):
            path = file_entry(self._finder.path_of(where))
            return with_effects(path, effects) if effects else path
        if kind != "command" or not where.isprintable():
            raise InputError(f"Its audio is of the type {kind}, not a file, URL or command.")
        return self._entries.audio(
            with_effects(f"{where} |", effects) if effects else f"{where} |", place
        )

    def _row(self, values: Values, recording: Values, place: str) -> Row:
        """For a cut or a supervision, or with no times and channel for all of a recording."""
        channels = _channels(values)
        sources = [
            each for each in recording["sources"] if set(channels or ()) <= set(each["channels"])
        ]
        if len(sources) != 1:
            raise InputError("Its channels must lie in one file. Make a cut for each channel.")
        in_file = [sources[0]["channels"].index(each) for each in channels or ()]
        is_all = not channels or in_file == list(range(len(sources[0]["channels"])))
        effects = []
        if len(in_file) > 1 and not is_all:
            effects.append(checked_effect("remix", [at + 1 for at in in_file]))
        for change in recording.get("transforms") or ():
            if change["name"] not in _EFFECTS:
                raise InputError(f"It asks for lhotse's {change['name']}, which is not done.")
            name, keyword = _EFFECTS[change["name"]]
            effects.append(checked_effect(name, [change["kwargs"][keyword]]))
        channel = in_file[0] if len(in_file) == 1 and not is_all else None
        start, duration = number_in(values, "start") or 0.0, number_in(values, "duration")
        if values is not recording and not duration:
            raise InputError("It has no duration.")
        span = None
        if duration and (
            channel is not None or start or duration < recording["duration"] - _SAME_TIME
        ):
            span = Span(start, start + duration, channel, words_in(recording, "id") or "")
        audio = self._audio(sources[0], effects, place)
        return Row(words_in(values, "id") or "", audio, span=span, place=place)

    def _said(self, row: Row, supervisions: Sequence[Values], *others: Values) -> Row:
        texts = [text for each in supervisions if (text := words_in(each, "text")) is not None]
        speakers = {speaker_in(each, "speaker") for each in supervisions}
        columns = None
        if self._builder.with_columns:
            only = supervisions if len(supervisions) == 1 else ()
            columns = {k: v for each in only for k, v in each.items() if k not in _USED}
            for each in (*only, *others):
                columns |= each.get("custom") or {}
        speaker = speakers.pop() if len(speakers) == 1 else None
        return row._replace(
            speaker=speaker, text=" ".join(texts) if texts else None, columns=columns
        )

    def _cut_row(self, cut: Values, place: str) -> Row:
        if not cut.get("recording"):
            raise InputError(
                f"Only a cut of one recording can be read, unlike this {cut.get('type')}."
            )
        row, inside, is_partial = self._row(cut, cut["recording"], place), [], False
        for each in sorted(cut.get("supervisions") or (), key=lambda each: each.get("start", 0)):
            own, of_cut = _channels(each), _channels(cut)
            start = each.get("start", 0)  # From the cut's.
            length = each.get("duration", cut["duration"] - start)
            within = min(start + length, cut["duration"]) - max(start, 0)
            if (own and of_cut and not set(own) & set(of_cut)) or within <= min(
                _LESS_THAN_A_WORD, length / 2
            ):
                continue
            is_partial |= length - within > _LESS_THAN_A_WORD and bool(each.get("text"))
            inside.append(each)
        row = self._said(row, inside, cut)
        if is_partial:
            self.partly_said.append(row.name)
        return row._replace(text=None) if is_partial else row

    def add(self, place: str, values: Values, recordings: Mapping[str, Values]) -> None:
        with self._builder.failing_alone(place):
            try:
                if "sources" in values:
                    row = self._row(values, values, place)
                elif not _is_supervision(values):
                    row = self._cut_row(values, place)
                elif recording := recordings.get(values["recording_id"]):
                    row = self._said(self._row(values, recording, place), [values])
                else:
                    raise InputError(f"There is no recording {values['recording_id']}.")
            except (KeyError, TypeError, AttributeError) as error:
                raise InputError(f"It is not as lhotse writes it ({error!r}).") from None
            self._builder.add(row)


def _add_manifest(path: str, options: SourceOptions, builder: CorpusBuilder) -> None:
    path = _counterpart(path, "recordings", "supervisions") or path
    recordings: dict[str, Values] = {}
    if any(map(_is_supervision, first_objects(CorpusPath(path)))):
        if not (listed := _counterpart(path, "supervisions", "recordings")):
            raise InputError(
                f"{path} holds lhotse's supervisions, which name no audio. Put their recordings "
                "beside it, under the same name with recordings in place of supervisions."
            )
        recordings = {str(each.get("id")): each for _, each in objects_in(listed, builder)}
    reader, unused = _Reader(path, options, builder), dict.fromkeys(recordings)
    for place, values in objects_in(path, builder):
        reader.add(place, values, recordings)
        unused.pop(str(values.get("recording_id")), None)
    builder.count("Recordings passed over, since they have no supervision", list(unused))
    way_out = "`lhotse cut trim-to-supervisions` makes cuts that hold them whole."
    what = "Cuts left without text, since they hold only a part of a supervision"
    builder.count(what, reader.partly_said, way_out)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    builder, paths = given.builder(options), _manifests(given)
    names = splits.of_files(paths, locations.absolute(given.home))
    builder.splits.offer(names)
    for at, path in enumerate(paths):
        if not names or builder.splits.takes(names[at]):
            _add_manifest(path, options, builder)
    return builder.build()


SOURCE = Source(
    name="lhotse",
    description="lhotse's cuts, or its recordings and supervisions, or their folder",
    recognises=lambda given: bool(_manifests(given)),
    read=_read,
)
