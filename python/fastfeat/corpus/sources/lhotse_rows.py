"""One line of lhotse's manifests: a recording, or a cut of one recording."""

from collections.abc import Container, Mapping
from typing import Any

from fastfeat._base.errors import InputError
from fastfeat.corpus.sources.columns import Columns, seconds_in, words_in
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import Row, Span, file_entry

_SAME_TIME = 1e-4  # Seconds.


def is_lhotse(values: Mapping[str, Any]) -> bool:
    is_cut = "supervisions" in values or str(values.get("type")).endswith("Cut")
    return is_cut or ("sources" in values and "sampling_rate" in values)


def refuse_supervisions(keys: Container[str], columns: Columns, where: object) -> None:
    if "recording_id" in keys and columns.audio is None:
        raise InputError(
            f"{where} holds lhotse's supervisions, which name no audio. Give cuts: "
            "`lhotse cut simple` makes them, and `lhotse cut trim-to-supervisions` splits them."
        )


def _entry(source: Mapping[str, Any], finder: Finder) -> str:
    kind, where = source["type"], source["source"]
    if kind == "file":
        return file_entry(finder.path_of(where))
    if kind == "command" and where.isprintable():
        return f"{where} |"
    raise InputError(f"Its audio is of the type {kind}, and only files and commands can be read.")


def _source_with(recording: Mapping[str, Any], channel: int | None) -> Mapping[str, Any]:
    for change in recording.get("transforms") or ():
        if change["name"] != "Resample":  # That one moves no times; `sample_frequency` does it.
            raise InputError(
                f"Its recording asks for lhotse's {change['name']}, which is not done."
            )
    sources = [each for each in recording["sources"] if channel in (None, *each["channels"])]
    if len(sources) != 1:
        raise InputError("Its channels must lie in one file. Make a cut for each channel.")
    source: Mapping[str, Any] = sources[0]
    return source


def _cut_row(cut: Mapping[str, Any], finder: Finder, place: str) -> Row:
    if not cut.get("recording"):
        raise InputError(f"Only a cut of one recording can be read, unlike this {cut.get('type')}.")
    recording, channel = cut["recording"], cut.get("channel")
    if isinstance(channel, list):
        channel = channel[0] if len(channel) == 1 else None
    source = _source_with(recording, channel)
    picks_channel = channel is not None and len(source["channels"]) > 1
    start, duration = seconds_in(cut, "start") or 0.0, seconds_in(cut, "duration")
    if not duration:
        raise InputError("The cut has no duration.")
    span = None
    if picks_channel or start or duration < recording["duration"] - _SAME_TIME:
        in_file = source["channels"].index(channel) if picks_channel else None
        span = Span(start, start + duration, in_file)

    said = sorted(cut.get("supervisions") or (), key=lambda each: each.get("start", 0))
    texts = [text for each in said if (text := words_in(each, "text")) is not None]
    speakers = {words_in(each, "speaker") for each in said}
    return Row(
        name=words_in(cut, "id") or "",
        audio=_entry(source, finder),
        speaker=speakers.pop() if len(speakers) == 1 else None,
        text=" ".join(texts) if texts else None,
        span=span,
        place=place,
    )


def row_of(values: Mapping[str, Any], finder: Finder, place: str) -> Row:
    try:
        if "sources" not in values:
            return _cut_row(values, finder, place)
        entry = _entry(_source_with(values, None), finder)
        return Row(words_in(values, "id") or "", entry, place=place)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"It is not as lhotse writes it ({error!r}).") from None
