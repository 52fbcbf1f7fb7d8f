"""The lists of the data directory that `extract` leaves."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping

from fastfeat._base import files
from fastfeat._base.errors import InputError, OptionError
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import fields, in_byte_order
from fastfeat.corpus.perturb import Copy, Perturbation
from fastfeat.corpus.recipe import Recipe, config_lines
from fastfeat.corpus.records import Corpus, Packed, Utterance
from fastfeat.datadir import layout
from fastfeat.datadir.layout import FILES, IdMap
from fastfeat.datadir.output import DATA_DIR_JOB, derived_lists
from fastfeat.datadir.utterance_columns import as_files
from fastfeat.io.audio import flac
from fastfeat.io.audio.segments import Segment

Tables = dict[str, IdMap]  # By file name.

_ABOUT_FEATURES = (*layout.INDEXES, layout.UTT2DUR, layout.UTT2NUM_FRAMES)
# One of these that is left from another run would change what the new lists mean.
_MISLEADING = (layout.SEGMENTS, layout.FEATS, layout.NPY)


class Lists:
    """A data directory that is its own input keeps those that we did not make up."""

    def __init__(self, out: OutputDir, recipe: Recipe, *, in_place: bool, for_kaldi: bool) -> None:
        self._out, self._recipe, self._in_place, self._for_kaldi = out, recipe, in_place, for_kaldi
        names = {*FILES, layout.SPK2UTT}.difference(_ABOUT_FEATURES) if in_place else set()
        given = {name for name in names if os.path.lexists(out.folder / name)}
        given -= derived_lists(out.folder) if given else set()
        self.are_the_input = layout.WAV in given
        self._given = given if self.are_the_input else set()
        if self.are_the_input and (for_kaldi or not recipe.perturbation.is_none):
            raise OptionError(
                f"`speed`, `volume` and `kaldi_wav_scp` would change {out.folder / layout.WAV}, "
                "which is the input. Choose another folder for the output."
            )

    def write(
        self, corpus: Corpus, durations: Mapping[str, float], side_files: Mapping[str, bytes]
    ) -> None:
        """`durations` has the utterances that have features."""
        out = self._out
        if self.are_the_input:
            tables = tables_of(corpus)
        else:
            tables = _finished_tables(corpus, self._recipe.perturbation, durations)
        if self._for_kaldi:
            tables[layout.WAV] = _readable_by_kaldi(corpus, tables[layout.WAV])
        contents = _file_contents(tables)
        for name in self._given:
            out.keep(name)
            contents.pop(name, None)
        if self._in_place:
            out.notes["derived"] = sorted(contents)
        for name, content in {**contents, **side_files}.items():
            out.write(name, content)
        self._write_configs()
        for name in FILES.keys() - self._given:
            if name in _MISLEADING or out.overwrite or out.owner(name) == DATA_DIR_JOB:
                out.remove(name)  # Unless it is written too.

    def _write_configs(self) -> None:
        recipe = self._recipe
        configs = {layout.config_name(recipe.feature_type): recipe.as_config()}
        if recipe.pitch:
            configs[layout.config_name("pitch")] = config_lines(recipe.pitch.extractor)
        for name, options in configs.items():
            if self._out.is_input(name):
                self._out.keep(name)
            else:
                self._out.write(name, files.join_lines(options))


def _entry(utterance: Utterance, copy: Copy, perturbation: Perturbation) -> str:
    """A command that gives a copy's audio, as Kaldi's scripts would list it."""
    effects = f" speed {copy.speed}" if copy.speed != 1 else ""
    if perturbation.volume:
        effects += f" vol {perturbation.gain(copy, utterance):g}"
    if not effects:
        return utterance.entry
    source = kaldi_entry(utterance.audio)
    if source.endswith("|"):
        return f"{source} sox -t wav - -t wav -{effects} |"
    return f"sox -t wav {shlex.quote(str(files.absolute(source)))} -t wav -{effects} |"


def _segment(line: str, copy: Copy) -> str:
    recording, start, end, *channel = fields(line)
    if copy.speed != 1:
        start = f"{float(start) / copy.speed:.2f}"
        end = end if float(end) < 0 else f"{float(end) / copy.speed:.2f}"
    return " ".join([copy.prefix + recording, start, end, *channel])


def _copy_of(tables: Tables, corpus: Corpus, copy: Copy, perturbation: Perturbation) -> Tables:
    """As utils/perturb_data_dir_speed.sh makes it."""
    changes: dict[str, Callable[[str], str]] = {
        layout.UTT2SPK: lambda speaker: copy.prefix + speaker,
        layout.SEGMENTS: lambda line: _segment(line, copy),
        layout.RECO2DUR: lambda seconds: f"{float(seconds) / copy.speed:.7g}",
    }
    entries = {each.recording: _entry(each, copy, perturbation) for each in corpus.utterances}
    copied = {}
    for name, table in (tables | {layout.WAV: entries}).items():
        change = changes.get(name, str)
        try:
            copied[name] = {copy.prefix + key: change(value) for key, value in table.items()}
        except ValueError as error:
            raise InputError(f"{name} holds a value that is no number: {error}") from None
    return copied


def _only(tables: Tables, keys: Collection[str]) -> Tables:
    """The lines for these utterances, and for their speakers and recordings."""
    ids = {
        "utterance": keys,
        "speaker": {tables[layout.UTT2SPK][key] for key in keys},
        "recording": keys,
    }
    if layout.SEGMENTS in tables:
        ids["recording"] = {layout.first_word(tables[layout.SEGMENTS][key]) for key in keys}
    return {
        name: {key: table[key] for key in ids[FILES[name].level] if key in table}
        for name, table in tables.items()
    }


def _close_segments(segments: IdMap, durations: Mapping[str, float]) -> None:
    """Kaldi's scripts stop at an end of -1."""
    for key, seconds in durations.items():
        recording, start, end, *channel = fields(segments[key])
        if float(end) < 0:
            end = f"{float(start) + float(f'{seconds:.7g}'):.12g}"  # As utt2dur rounds it.
            segments[key] = " ".join([recording, start, end, *channel])


def _finished_tables(
    corpus: Corpus, perturbation: Perturbation, durations: Mapping[str, float]
) -> Tables:
    """The corpus and its copies, cut down to the utterances that have features."""
    tables = tables_of(corpus)
    if not perturbation.is_none:
        tables = _only(tables, [each.key for each in corpus.utterances])
        if len(perturbation.copies) > 1 or perturbation.copies[0].prefix:
            tables[layout.UTT2UNIQ] = {key: key for key in tables[layout.UTT2SPK]} | tables.get(
                layout.UTT2UNIQ, {}
            )
        copies = [_copy_of(tables, corpus, copy, perturbation) for copy in perturbation.copies]
        tables = {n: {k: v for copy in copies for k, v in copy[n].items()} for n in tables}
    tables = _only(tables, durations)
    if " -" in "".join(tables.get(layout.SEGMENTS, {}).values()):
        _close_segments(tables[layout.SEGMENTS], durations)
    return tables


def _readable_by_kaldi(corpus: Corpus, wav: IdMap) -> IdMap:
    """Kaldi opens only WAV files and commands."""
    audio: dict[str, str | Packed] = {each.entry: each.audio for each in corpus.utterances}
    return {key: kaldi_entry(audio.get(entry, entry)) for key, entry in wav.items()}


def _file_contents(tables: Tables) -> dict[str, bytes]:
    contents = {}
    for name, table in tables.items():
        contents[name] = content = files.join_lines(layout.table_lines(table))
        if content.count(b"\n") != len(table) or b"\r" in content:
            key = next(k for k in in_byte_order(table) if {"\n", "\r"} & {*k, *table[k]})
            raise InputError(f"{name} cannot hold the line break in {key!r} {table[key]!r}.")
    return contents | {
        layout.SPK2UTT: files.join_lines(layout.spk2utt_lines(tables[layout.UTT2SPK]))
    }


def _segment_line(utterance: Utterance) -> str:
    segment = utterance.segment or Segment(utterance.key, 0, -1, None)
    line = f"{segment.recording} {segment.start:.12g} {segment.end:.12g}"
    return line if segment.channel is None else f"{line} {segment.channel}"


def tables_of(corpus: Corpus) -> dict[str, IdMap]:
    utterances = corpus.utterances
    has_segments = any(each.segment for each in utterances)
    has_text = any(each.text is not None for each in utterances)
    tables = as_files(
        audio={each.recording: each.entry for each in utterances},
        speakers={each.key: each.speaker_or_key for each in utterances},
        segments={each.key: _segment_line(each) for each in utterances} if has_segments else None,
        texts={each.key: each.text or "" for each in utterances} if has_text else None,
    )
    return tables | corpus.carried


_PCM = b"\1\0"
_SIXTEEN_BITS = b"\x10\0"


def _start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(36)
    except (OSError, ValueError):
        return b""


def _is_plain_wav(start: bytes) -> bool:
    is_wav = start[:4] == b"RIFF" and start[8:16] == b"WAVEfmt "
    return is_wav and start[20:22] == _PCM and start[34:36] == _SIXTEEN_BITS


def kaldi_entry(audio: str | Packed) -> str:
    """A command that the user wrote is left as it is."""
    if isinstance(audio, Packed):
        audio = audio.entry
    elif audio.endswith("|") or _is_plain_wav(start := _start_of(audio)):
        return audio
    elif flac.bits_per_sample(start) == 16:
        return f"flac -c -d -s {shlex.quote('./' + audio if audio[0] == '-' else audio)} |"
    return f"fastfeat wav-copy --print-args=false -- {shlex.quote(audio)} - |"
