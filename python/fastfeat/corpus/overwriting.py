"""Keeps a forgotten flag, another corpus or an unmounted drive from costing a folder's features."""

import collections
import contextlib
import os
from pathlib import Path

import numpy as np

from fastfeat._base.config import flag_name
from fastfeat._base.errors import FastfeatError, FileError, OptionError, examples
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import file_lines, key_and_rest
from fastfeat.corpus.job import FeatureJob, describe
from fastfeat.corpus.recipe import Recipe, gather_options, recipe_options
from fastfeat.corpus.records import Corpus
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.features.extractors import EXTRACTORS
from fastfeat.io.audio.known_commands import KnownCommand, known_command
from fastfeat.io.tables.entries import read_object
from fastfeat.io.tables.specifiers import parse_location

_FEWEST_ON_A_DRIVE = 10


def check_earlier_features(corpus: Corpus, job: FeatureJob) -> None:
    """Raises, before any work, if they are not ours, or are of other options or another corpus."""
    out = job.data
    for index in () if out.overwrite else (layout.FEATS, layout.NPY):
        if out.is_users(index):
            raise OptionError(
                f"{out.folder / index} was not written by fastfeat, or was edited since. Choose "
                "another folder, or pass `overwrite` to move it to .backup and go on."
            )
        owner = out.owner(index)
        notes = out.manifest.notes.get(owner or "", {})
        if owner and not notes.get("has_failed"):
            wanted, earlier = describe(job), notes.get("options")
            if not isinstance(earlier, dict):
                wanted["dimension"] = str(job.recipe.dim)
                earlier = _evident_options(out, index, wanted, corpus)
            _require_same(out, earlier, wanted)
    if not out.overwrite and out.owner(layout.WAV) == out.job:
        recordings = layout.read_table_file(out.folder / layout.WAV)
        _require_drives(out, recordings, corpus)
        if not out.notes.get("has_failed"):
            _require_same_corpus(job, recordings, corpus)
    # Release 0.1.0 kept no record of its lists, so they are backed up as if they were a user's.
    out.overwrite |= bool(out.notes.get("has_unrecorded_lists"))


def _audio_of(entry: str) -> KnownCommand:
    """The file or member that a line of a wav.scp reads, whatever it then does to it."""
    command = known_command(entry) or KnownCommand(entry)
    return KnownCommand(command.path, member=command.member)


def _may_be_a_copy(old_entry: str, new_entry: str) -> bool:
    """If the old file is gone or cannot be seen, it is taken to have moved."""
    try:
        old, new = (os.path.getsize(_audio_of(entry).path) for entry in (old_entry, new_entry))
    except (OSError, ValueError):
        return True
    return old == new


def _require_same_corpus(job: FeatureJob, earlier: IdMap, corpus: Corpus) -> None:
    """One shared recording shows it: the same audio under any id, or a copy under the same id."""
    prefix = job.recipe.perturbation.copies[0].prefix
    for each in corpus.utterances:
        if (old := earlier.get(prefix + each.recording)) and _may_be_a_copy(old, each.entry):
            return
    audio = set(map(_audio_of, earlier.values()))
    is_shared = any(_audio_of(each.entry) in audio for each in corpus.utterances)
    if audio and corpus.utterances and not is_shared:
        raise FileError(
            f"{job.data.folder} holds the features of another corpus or split: the input has none "
            f"of its recordings ({examples(earlier)}). Choose another folder, or pass `overwrite` "
            "to replace them."
        )


def _require_drives(out: OutputDir, earlier: IdMap, corpus: Corpus) -> None:
    """A folder of audio whose drive is not mounted merely looks like a smaller corpus.

    What remains of the drive is a link that leads nowhere, or an empty folder.
    """
    gone = set(earlier.values()).difference(each.entry for each in corpus.utterances)
    paths = (_audio_of(entry).path for entry in gone)
    folders = collections.Counter(os.path.dirname(path) for path in paths if os.path.isabs(path))
    remains: collections.Counter[Path] = collections.Counter()
    for folder, count in folders.items():
        remains[next(filter(os.path.lexists, (Path(folder), *Path(folder).parents)))] += count
    for place, count in remains.items():
        is_empty = os.access(place, os.R_OK) and place.is_dir() and not any(place.iterdir())
        if not place.exists() or (is_empty and count >= _FEWEST_ON_A_DRIVE):
            raise FileError(
                f"{place} held {count} of the recordings whose features are in {out.folder}, and "
                f"is now {'empty' if is_empty else 'a link that leads nowhere'}. If its drive is "
                "not mounted, mount it. Otherwise pass `overwrite` to drop those features."
            )


def _require_same(out: OutputDir, earlier: dict[str, str], wanted: dict[str, str]) -> None:
    differences = [
        f"\n  {name if name == 'dimension' else flag_name(name)}: "
        f"was {earlier.get(name, 'the default')}, is now {wanted.get(name, 'the default')}"
        for name in earlier | wanted
        if earlier.get(name) != wanted.get(name)
    ]
    if differences:
        raise OptionError(
            f"{out.folder} holds features that were made with other options:{''.join(differences)}"
            "\nGive the same options, choose another folder, or pass `overwrite` to replace them."
        )


def _evident_options(
    out: OutputDir, index: str, wanted: dict[str, str], corpus: Corpus
) -> dict[str, str]:
    """For a subset, or an older release's folder. What its files do not show is taken to agree."""
    options, kind = dict(wanted), wanted["feature_type"]
    configs = {each: out.folder / layout.config_name(each) for each in (kind, *EXTRACTORS)}
    if found := next((each for each, path in configs.items() if path.is_file()), None):
        options = {name: options[name] for name in options if name not in recipe_options(kind)}
        options |= Recipe.build(found, gather_options(found, configs[found], {})).as_flags()
    if (index == layout.FEATS) != (wanted["format"] == "ark"):
        options["format"] = "ark" if index == layout.FEATS else "npy"
    if out.owner(layout.UTT2UNIQ) == "extract" and layout.UTT2UNIQ not in corpus.carried:
        options.setdefault("speed", "given")
    with contextlib.suppress(FastfeatError, OSError, ValueError, StopIteration):
        location = key_and_rest(next(file_lines(out.folder / index))[1])[1]
        if parse_location(location).is_file:
            first = np.load(location) if index == layout.NPY else read_object(location, "matrix")
            options["dimension"] = str(first.shape[1])
    return options
