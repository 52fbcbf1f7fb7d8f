"""copy-data-dir: a data directory under other utterance and speaker ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import InputError, OptionError, examples
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode
from fastfeat.datadir import idfile, layout, output
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.loaded import DataDir

_NOT_COPIED = ("utt2warp", "spk2warp")


class _Affixes(NamedTuple):
    prefix: bytes = b""
    suffix: bytes = b""

    def around(self, key: bytes) -> bytes:
        return self.prefix + key + self.suffix


def _affixes(prefix: str, suffix: str) -> _Affixes:
    for affix in (prefix, suffix):
        if " " in affix or not affix.isprintable():
            raise OptionError(f"An id cannot hold white space, so {affix!r} cannot be added.")
    return _Affixes(encode(prefix), encode(suffix))


def _require_known_ids(data: DataDir, name: str) -> None:
    file = data.files[name]
    strays = file.ids[~data.file(name).has(file.ids)]
    if len(strays):
        raise InputError(
            f"{file.path} has lines for {examples(as_text(strays))}, which no utterance in "
            "utt2spk uses. Run fix-data-dir first."
        )


def _renamed_lines(file: IdFile, key: _Affixes, value: _Affixes) -> Iterator[bytes]:
    holds_paths = file.path.suffix == ".scp"  # In a path or command, every space may matter.
    for old, rest in zip(file.ids.tolist(), file.rests(), strict=True):
        words = [rest] if holds_paths else value.around(rest).split()
        yield b" ".join([key.around(old), *words]) + b"\n"


def _renamed(data: DataDir, utterance: _Affixes, speaker: _Affixes) -> DataDir:
    unchanged = _Affixes()
    recording = unchanged if "segments" in data.files else utterance
    by_level = {"utterance": utterance, "speaker": speaker, "recording": recording}
    files = {}
    for name, file in data.files.items():
        if name not in _NOT_COPIED:
            _require_known_ids(data, name)
            value = speaker if name == "utt2spk" else unchanged
            lines = _renamed_lines(file, by_level[data.kinds[name].level], value)
            files[name] = IdFile.of(file.path, idfile.joined(lines))
    return DataDir.of(data.folder, files)


@public
def copy_data_dir(
    source: StrPath,
    out: StrPath,
    *,
    spk_prefix: str = "",
    utt_prefix: str = "",
    spk_suffix: str = "",
    utt_suffix: str = "",
) -> int:
    """Copy a data directory, as utils/copy_data_dir.sh does, and count its utterances.

    The prefixes and suffixes are added to the ids of speakers and utterances. With segments,
    the recordings keep their ids.
    """
    utterance, speaker = _affixes(utt_prefix, utt_suffix), _affixes(spk_prefix, spk_suffix)
    output.require_other_folder(Path(out), [Path(source)])
    data = DataDir.load(source)
    if "segments" in data.files:
        layout.require_files(data.folder, "wav.scp")
    copy = _renamed(data, utterance, speaker)
    contents = {name: copy.content(name) for name in copy.names()}
    contents |= output.copies(data.folder, output.UNKEYED_FILES)
    output.warn_of_files_left_behind(data, contents)
    output.write_data_dir(Path(out), contents, output.files_of([data]))
    return len(copy)
