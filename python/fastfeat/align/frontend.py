"""From raw features to what a model was trained on, as its directory's option files describe it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.config import parse_flag
from fastfeat._base.declared import Option
from fastfeat._base.errors import InputError, OptionError, located
from fastfeat._base.textfile import fields, file_lines
from fastfeat.io.tables.entries import read_object
from fastfeat.postprocess import cmvn, context
from fastfeat.postprocess.matrices import Floats

_DEFAULTS: dict[str, dict[str, Any]] = {
    "cmvn_opts": {"norm_means": True, "norm_vars": False, "reverse": False, "skip_dims": ""},
    "splice_opts": {"left_context": 4, "right_context": 4},
    "delta_opts": {"delta_order": 2, "delta_window": 2, "truncate": 0},
}


def _read_options(path: Path) -> dict[str, Any]:
    values = dict(_DEFAULTS[path.name])
    known = {name: Option(name, type(value), value, "") for name, value in values.items()}
    for number, line in file_lines(path) if path.is_file() else ():
        try:
            values.update(parse_flag(flag, known) for flag in fields(line))
        except OptionError as error:
            raise located(f"{path}:{number}", error) from None
    return values


class FrontEnd:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cmvn, self._splice, self._delta = (_read_options(folder / n) for n in _DEFAULTS)
        self._cmvn["skip_dims"] = cmvn.parse_dims(self._cmvn["skip_dims"])
        self.needs_stats = self._cmvn.pop("norm_means")
        path = folder.absolute() / "final.mat"
        self._lda = read_object(str(path), "matrix") if path.is_file() else None

    def check(self, dim: int, model_dim: int) -> None:
        """Raise unless features of `dim` dimensions become what the model takes."""
        if self._lda is None:
            blocks = self._delta["delta_order"] + 1
            made = min(self._delta["truncate"] or dim, dim) * blocks
            if made != model_dim:
                raise InputError(
                    f"The features have dimension {dim}, or {made} with deltas, but the model in "
                    f"{self._folder} takes {model_dim}. Use the features that it was trained on."
                )
            return
        rows, columns = self._lda.shape
        if rows != model_dim:
            raise InputError(
                f"In {self._folder}, final.mat and final.mdl do not belong together: one gives "
                f"dimension {rows}, and the other takes {model_dim}."
            )
        if columns - (made := dim * (sum(self._splice.values()) + 1)) not in (0, 1):
            raise InputError(
                f"The features have dimension {dim}, or {made} when spliced, but final.mat in "
                f"{self._folder} takes {columns}. Check the features and splice_opts."
            )

    def __call__(self, features: Floats, stats: ArrayLike | None) -> Floats:
        if not np.isfinite(features).all():
            raise InputError("The features hold NaN or infinite values.")
        if self.needs_stats:
            features = cmvn.apply_cmvn(features, stats, **self._cmvn)
        if self._lda is not None:
            left, right = self._splice["left_context"], self._splice["right_context"]
            return context.transform(context.splice(features, left=left, right=right), self._lda)
        order, window, truncate = self._delta.values()
        return context.add_deltas(features[:, : truncate or None], order=order, window=window)
