"""make-vad: which frames of a data directory are voiced, where Kaldi's script puts that."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastfeat._base import files
from fastfeat._base.config import read_config
from fastfeat._base.declared import options_of
from fastfeat._base.errors import FastfeatError, InputError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, in_byte_order
from fastfeat.corpus.decode import Access
from fastfeat.corpus.publishing.derived import Derived, batches, write_derived
from fastfeat.corpus.runner import Runner, stop_if_abandoned
from fastfeat.datadir import layout
from fastfeat.datadir.layout import IdMap
from fastfeat.features.plan import Floats
from fastfeat.features.vad_tables import ALL_UNVOICED, VadTableOptions, decisions_for
from fastfeat.io.objects.kinds import DECODERS, ENCODERS
from fastfeat.io.tables.entries import Loader

if TYPE_CHECKING:
    from concurrent.futures import Executor

_VAD = Derived("vad", ".1", ALL_UNVOICED)


class _Decided(NamedTuple):
    decisions: dict[str, Floats]
    left_out: IdMap  # The causes.


def _decide(options: VadTableOptions, access: Access, locations: IdMap) -> _Decided:
    load = Loader(DECODERS["matrix"], access.allow_pipes, access.cwd).load
    result = _Decided({}, {})
    for key, location in locations.items():
        stop_if_abandoned()
        try:
            result.decisions[key] = decisions_for(options, load(location))
        except FastfeatError as error:
            result.left_out[key] = str(error)
    return result


def _entries(results: Iterator[_Decided], log: Path) -> Iterator[tuple[str, list[Any]]]:
    """Ends with the log, and with an error if no frame at all is voiced."""
    left_out: IdMap = {}
    unvoiced, voiced = [], 0
    for result in results:
        left_out |= result.left_out
        for key, decisions in result.decisions.items():
            if decisions.any():
                voiced += 1
            else:
                unvoiced.append(key)
            yield key, ENCODERS["vector"](decisions, False)
    lines = [f"{key} was left out: {cause}" for key, cause in left_out.items()]
    lines += [f"{key} has no voiced frame." for key in unvoiced]
    files.write_atomically(log, files.join_lines([*lines, f"{voiced} utterances are voiced."]))
    if left_out:
        warn(f"vad.scp lacks {examples(left_out)}; {log} says why. Run fix-data-dir to drop them.")
    if not voiced:
        raise InputError(ALL_UNVOICED)
    if unvoiced:
        warn(f"There is no voiced frame in {examples(unvoiced)}.")


@public
def make_vad(
    data: StrPath,
    log_dir: StrPath | None = None,
    vad_dir: StrPath | None = None,
    *,
    vad_config: StrPath | None = "conf/vad.conf",
    nj: int | None = None,
    executor: "Executor | None" = None,
    **options: Any,
) -> int:
    """Write DATA/vad.scp from the features, as Kaldi's steps/compute_vad_decision.sh does.

    `options` are `compute_vad`'s, with `omit_unvoiced_utts`; they override `vad_config`, which may
    be None. `nj` and `executor` are as for `make_mfcc`. Returns the number of utterances written;
    those left out get a warning, and are listed in `log_dir`.
    """
    configured = read_config(vad_config, options_of(VadTableOptions)) if vad_config else {}
    decide = functools.partial(_decide, VadTableOptions(**(configured | options)), Access.here())
    folder = layout.existing_folder(data)
    layout.require_files(folder, "feats.scp")
    with files.locked(folder):
        index = layout.read_table_file(folder / "feats.scp")
        jobs = [{key: index[key] for key in keys} for keys in batches(in_byte_order(index))]
        logs = files.make_folder(Path(log_dir or folder / "log"))
        log = logs / f"vad_{files.absolute(folder).name}.log"
        files.back_up(folder / "vad.scp")
        with contextlib.closing(Runner(nj, executor, None).stream(decide, jobs)) as results:
            return write_derived(_VAD, folder, vad_dir, _entries(results, log))
