"""A Kaldi model directory, such as exp/tri3."""

from pathlib import Path
from typing import Any

from fastfeat._base.config import parse_flag
from fastfeat._base.declared import Option
from fastfeat._base.errors import InputError, OptionError, located
from fastfeat._base.textfile import StrPath, fields, file_lines
from fastfeat.datadir import layout
from fastfeat.gmm.front_end import Deltas, FrontEnd, Normalisation, SplicedLda, read_transform
from fastfeat.gmm.model import GmmHmm, KaldiModel, read_model
from fastfeat.gmm.parser import parse_file
from fastfeat.gmm.tree import read_tree
from fastfeat.lexicon.lang import Lang, read_symbols
from fastfeat.postprocess import context
from fastfeat.postprocess.cmvn import parse_dims

INDEPENDENT_MODEL = "final.alimdl"


def _read_flags(path: Path, **defaults: Any) -> dict[str, Any]:
    values = dict(defaults)
    known = {name: Option(name, type(value), value, "") for name, value in values.items()}
    for number, line in file_lines(path) if path.is_file() else ():
        try:
            values.update(parse_flag(flag, known) for flag in fields(line))
        except OptionError as error:
            raise located(f"{path}:{number}", error) from None
    return values


def _read_normalisation(path: Path) -> Normalisation | None:
    flags = _read_flags(path, norm_means=True, norm_vars=False, reverse=False, skip_dims="")
    if not flags["norm_means"]:
        return None
    skip_dims = tuple(parse_dims(flags["skip_dims"]))
    return Normalisation(flags["norm_vars"], flags["reverse"], skip_dims)


def _read_context(folder: Path) -> Deltas | SplicedLda:
    if (folder / "final.mat").is_file():
        side = context.SPLICE_CONTEXT
        flags = _read_flags(folder / "splice_opts", left_context=side, right_context=side)
        matrix = parse_file(folder / "final.mat", read_transform)
        return SplicedLda(matrix, flags["left_context"], flags["right_context"])
    usual = Deltas()
    flags = _read_flags(
        folder / "delta_opts", delta_order=usual.order, delta_window=usual.window, truncate=0
    )
    return Deltas(flags["delta_order"], flags["delta_window"], flags["truncate"])


def read_model_dir(path: StrPath, *, with_independent: bool = False) -> KaldiModel:
    """Kaldi's scripts use final.alimdl only when they adapt, so it is read only on request."""
    folder = layout.existing_folder(path, "model directory")
    layout.require_files(folder, "final.mdl", "tree")
    alimdl = folder / INDEPENDENT_MODEL
    model = KaldiModel(
        gmm=parse_file(folder / "final.mdl", read_model),
        tree=parse_file(folder / "tree", read_tree),
        front_end=FrontEnd(_read_normalisation(folder / "cmvn_opts"), _read_context(folder)),
        speaker_independent=parse_file(alimdl, read_model)
        if with_independent and alimdl.is_file()
        else None,
    )
    try:
        model.check()
    except InputError as error:
        raise located(str(folder), error) from None
    return model


def check_phones(folder: Path, model: GmmHmm, lang: Lang) -> None:
    """Raise unless the lang directory has the phones of the model in `folder`."""
    problem = None
    if (table := folder / "phones.txt").is_file():
        theirs, ours = read_symbols(table), lang.phone_ids
        # Symbols for disambiguation depend on the lexicon, and mean nothing to the model.
        differing = [n for n in (*ours, *theirs) if n[0] != "#" and ours.get(n) != theirs.get(n)]
        problem = f"their phones.txt differ in {differing[0]}" if differing else None
    if not problem and (unknown := lang.phones - model.transitions.topology.hmm_of_phone.keys()):
        problem = f"the model has no phone {lang.phone_names[min(unknown)]}"
    if problem:
        raise InputError(f"{folder} and {lang.folder} do not belong together: {problem}.")
