"""combine-data: several data directories as one."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fastfeat._base.errors import FastfeatError, InputError, OptionError, examples, located, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, decode
from fastfeat.datadir import idfile, layout, output
from fastfeat.datadir.idfile import IdFile
from fastfeat.datadir.layout import FILES
from fastfeat.datadir.loaded import DataDir
from fastfeat.datadir.repair import RepairReport, repaired
from fastfeat.io.audio.probe import probe
from fastfeat.io.streams import Command

_COMBINED = [name for name in FILES if name not in ("utt2warp", "spk2warp")]
_RENAME = "If they are not the same, give them other ids with copy-data-dir."


def _frame_shift(sources: list[DataDir]) -> dict[str, bytes]:
    """The file, if directories with features have one."""
    folders = [data.folder for data in sources if "feats.scp" in data.files]
    folders = [folder for folder in folders if (folder / "frame_shift").is_file()]
    for folder in folders[1:]:
        if layout.read_frame_shift(folder) != layout.read_frame_shift(folders[0]):
            raise InputError(
                f"{folders[0]} and {folder} differ in frame_shift, so their features cannot be "
                "combined. Make them again with one frame shift."
            )
    return output.copies(folders[-1], ["frame_shift"]) if folders else {}


def _own_originals(data: DataDir) -> Iterator[bytes]:
    return (b"%s %s\n" % (key, key) for key in data.utterances.tolist())


def _whole_recordings(data: DataDir) -> Iterator[bytes]:
    """A segment for each recording, from utt2dur or else from the audio."""
    measured = bool(data.files.get("utt2dur"))
    if not measured:
        layout.require_files(data.folder, "wav.scp")
    file = data.files["utt2dur" if measured else "wav.scp"]
    for key, rest in zip(file.ids.tolist(), file.rests(), strict=True):
        try:
            seconds = rest if measured else b"%.7g" % probe(Command(decode(rest))).duration
        except FastfeatError as error:
            raise located(
                f"{file.path}: segments needs the length of {decode(key)}", error
            ) from None
        yield b"%s %s 0 %s\n" % (key, key, seconds)


# If one source has such a file, it is made up for the others.
_STAND_INS = {"utt2uniq": _own_originals, "segments": _whole_recordings}


def _concatenated(sources: list[DataDir], name: str) -> bytes | None:
    lacking = [str(data.folder) for data in sources if not (data.folder / name).is_file()]
    if len(lacking) == len(sources):
        return None
    if lacking and name not in _STAND_INS:
        warn(f"{name} is left out, because it is missing from {examples(lacking)}.")
        return None
    parts = []
    for data in sources:
        if name in data.files:
            parts.append(data.files[name].content)
        elif name in _STAND_INS:
            parts.append(idfile.joined(_STAND_INS[name](data)))
        else:
            parts.append(idfile.tidy_content(data.folder / name))
    return b"".join(parts)


def _sorted_lines(content: bytes) -> bytes:
    return idfile.joined(line + b"\n" for line in sorted(content.splitlines()))


def _merged(folder: Path, contents: dict[str, bytes]) -> DataDir:
    files = {}
    for name, content in contents.items():
        # An utterance must take all its lines from one source. For a speaker, Kaldi's choice
        # does no harm: the line that sorts first.
        by_speaker = FILES[name].level == "speaker"
        files[name] = IdFile.of(folder / name, _sorted_lines(content) if by_speaker else content)
        if conflicts := files[name].conflicts:
            way_out = "Run make-cmvn again." if name == "cmvn.scp" else _RENAME
            warn(f"The sources' {name} differ for {examples(conflicts)}; one is kept. {way_out}")
    return DataDir.of(folder, files)


@public
def combine_data(
    out: StrPath,
    sources: Iterable[StrPath],
    *,
    extra_files: Iterable[str] = (),
    skip_fix: bool = False,
) -> RepairReport:
    """Join data directories, as utils/combine_data.sh does, and fix the result.

    A file that a source lacks is left out, but segments and utt2uniq are made up where needed.
    `extra_files` are further files to join. With `skip_fix`, lines are only sorted.
    """
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not paths:
        raise OptionError("Give at least one data directory to combine.")
    extras = [name for name in layout.extra_file_names(extra_files) if name not in _COMBINED]
    folder = Path(out)
    output.require_other_folder(folder, map(Path, paths))
    loaded = [DataDir.load(path) for path in paths]
    contents = _frame_shift(loaded)

    joined = {}
    for name in (*_COMBINED, *extras):
        if (content := _concatenated(loaded, name)) is not None:
            joined[name] = content
    data = _merged(folder, {name: joined[name] for name in _COMBINED if name in joined})
    report = RepairReport(len(data), {})
    if not skip_fix:
        data, report = repaired(data)
    for name, content in joined.items():
        as_it_is = skip_fix or name in extras
        contents[name] = _sorted_lines(content) if as_it_is else data.content(name)
    contents["spk2utt"] = data.content("spk2utt")
    for source in loaded:
        output.warn_of_files_left_behind(source, [*_COMBINED, *extras])
    output.write_data_dir(folder, contents, output.files_of(loaded))
    return report
