"""The record of what we wrote in an output folder: FOLDER/.fastfeat/manifest.json."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError
from fastfeat._base.files import Content

VERSION = 1
NAME = "manifest.json"


class Entry(NamedTuple):
    job: str
    content: Content


@dataclass
class Manifest:
    files: dict[str, Entry] = field(default_factory=dict)
    """By their paths from the folder, with slashes."""
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each job wants its next run to know."""

    def owner(self, folder: Path, name: str) -> str | None:
        """The job that wrote a file, if it is there and unedited."""
        entry = self.files.get(name)
        return entry.job if entry and entry.content.is_at(f"{folder}{os.sep}{name}") else None


def is_inside(name: str) -> bool:
    """Whether a path stays in its folder. A record may have come with someone else's download."""
    parts = name.replace(os.sep, "/").split("/")
    return not ({"", ".", "..", files.STATE}.intersection(parts) or os.path.splitdrive(name)[0])


def job_for(kind: str, owner: Path, folder: Path) -> str:
    """The name of a job that writes in `folder` for the data directory `owner`.

    Several can share the folder, and the name lasts if they are moved together with it.
    """
    place = os.path.relpath(owner.resolve(), folder.resolve())
    return kind if place == "." else f"{kind}-{files.digest(place)}"


def from_later_release(path: Path) -> InputError:
    return InputError(f"{path} is from a later fastfeat. Use that, or choose another folder.")


def _entries(listed: dict[str, list[Any]]) -> dict[str, Entry]:
    return {
        name: Entry(str(job), Content(*content))
        for name, (job, *content) in listed.items()
        if is_inside(name)
    }


def _rows(entries: dict[str, Entry]) -> dict[str, list[Any]]:
    return {name: [entry.job, *entry.content] for name, entry in entries.items()}


def load(folder: Path) -> Manifest:
    """An empty one if it is missing or damaged: nothing is then known to be ours."""
    path = folder / files.STATE / NAME
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] == VERSION:
            notes = {job: dict(own) for job, own in stored["notes"].items()}
            manifest = Manifest(_entries(stored["files"]), notes)
            for name, entry in _entries(stored["outgoing"]).items():
                if entry.content.is_at(folder / name):
                    manifest.files[name] = entry
            return manifest
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return Manifest()
    raise from_later_release(path)


def save(folder: Path, manifest: Manifest, outgoing: dict[str, Entry] | None = None) -> None:
    """`outgoing` files are about to be replaced or removed, and stay ours if a kill prevents it."""
    stored = {
        "version": VERSION,
        "files": _rows(manifest.files),
        "outgoing": _rows(outgoing or {}),
        "notes": {job: notes for job, notes in manifest.notes.items() if notes},
    }
    if not files.holds(path := folder / files.STATE / NAME, data := json.dumps(stored).encode()):
        files.write_atomically(path, data)
