"""info."""

import datetime
import json as json_format
import sys
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import fastfeat
from fastfeat._base.errors import with_key
from fastfeat._base.textfile import encode
from fastfeat.cli.command import script
from fastfeat.cli.console import Console
from fastfeat.cli.running import RUN_OPTIONS, running
from fastfeat.corpus.sources.settings import SOURCE_FLAGS
from fastfeat.inspection.corpora import Description

_Lines = Iterator[tuple[str, object]]
_BAR = 30  # Characters, for the fullest bin.
_MOST_UNREADABLE = 5  # Without --check.


def _with_counts(counts: Mapping[str, int], unit: str = "") -> str:
    return ", ".join(f"{name}{unit} ({count})" for name, count in counts.items())


def _histogram(lengths: Description) -> _Lines:
    yield "lengths", "{shortest:g} to {longest:g} s, median {median:g} s".format_map(lengths)
    most = max(each["utterances"] for each in lengths["histogram"])
    for each in lengths["histogram"]:
        span = f"{each['from']}-{each['to']} s" if each["to"] else f"over {each['from']} s"
        bar = "#" * -(-_BAR * each["utterances"] // most)
        yield "", f"{span:>10} {each['utterances']:>8} {bar}".rstrip()


def _corpus(found: Description) -> _Lines:
    yield "layout", found["layout"]
    yield "columns", ", ".join(f"{role}: {name}" for role, name in found["columns"].items())
    yield "splits", ", ".join(found["splits"])
    yield "utterances", "{utterances}, in {recordings} recordings".format_map(found)
    clock = datetime.timedelta(seconds=round(found["seconds"]))
    about = "about " if found["lengths_estimated"] else ""
    yield "hours", f"{about}{found['hours']:.2f}" + (f" ({clock})" if not clock.days else "")
    unknown = f"; {found['without_speaker']} utterances name none" * bool(found["without_speaker"])
    yield "speakers", f"{found['speakers']}{unknown}"
    yield "with text", "{with_text} ({share_with_text:.0%})".format_map(found)
    yield "rates", _with_counts(found["sample_rates"], " Hz")
    yield "channels", _with_counts(found["channels"])
    yield "formats", _with_counts(found["formats"])
    yield from _histogram(found["lengths"]) if found["lengths"] else ()
    if found["sampled"]:
        text = "{recordings_opened} recordings opened, {lengths_estimated} lengths estimated"
        yield "sampled", text.format_map(found) + "; --check reads all"
    if found["recordings_decoded"] and "problems" not in found:
        yield "decoded", f"{found['recordings_decoded']} recordings whose headers state no length"
    if features := found.get("features"):
        yield "features", "feats.scp"
        yield from _archive(features)
        yield from _faults(features)


def _archive(found: Description) -> _Lines:
    yield "entries", found["entries"]
    yield "types", _with_counts(found["types"])
    yield "dimensions", _with_counts(found["dimensions"])
    yield "frames", "{frames}, from {shortest} to {longest} an entry".format_map(found)
    if found["sampled"]:
        yield "sampled", f"{found['entries_read']} entries read; --check reads all"


def _plain(found: Description) -> _Lines:
    for name, value in found.items():
        if isinstance(value, list):
            value = " ".join(value) or "none"
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, dict):
            value = _with_counts(value) if name == "phone_counts" else None
        if name != "kind" and value is not None:
            yield name.replace("_", " "), value


def _faults(found: Description) -> _Lines:
    is_checked = "problems" in found
    for kind, listed in {
        "unreadable": found.get("unreadable"),
        **found.get("problems", {}),
    }.items():
        if listed or is_checked:
            yield kind.replace("_", " "), len(listed)
            for key, detail in list(listed.items())[: None if is_checked else _MOST_UNREADABLE]:
                yield "", with_key(key, detail)


@script({**SOURCE_FLAGS, **{name: RUN_OPTIONS[name] for name in ("nj", "scheduler")}})
def info(
    console: Console,
    input: str,
    *,
    check: Annotated[bool, "Decode everything, and list by id what is wrong."] = False,
    json: Annotated[bool, "Print the same as JSON."] = False,
    **options: Any,
) -> None:
    """Say what is in a corpus, an archive, a model or a dictionary.

    INPUT is anything that extract takes, an ark or scp, an MFA or Kaldi model, or a dictionary. Of
    a corpus, only headers are read. --check lists what is cut, silent, clipped, duplicated, or too
    short for its text.
    """
    with running(console, options) as keywords:
        found = fastfeat.info(input, check=check, **keywords)
    if json:
        text = json_format.dumps(found, indent=1) + "\n"
    else:
        describe = {"corpus": _corpus, "archive": _archive}.get(found["kind"], _plain)
        lines = [("kind", found["kind"]), *describe(found), *_faults(found)]
        text = "".join(f"{name:<17}{value}\n" for name, value in lines if value != "")
    sys.stdout.flush()
    sys.stdout.buffer.write(encode(console.respell(text) if not json else text))
