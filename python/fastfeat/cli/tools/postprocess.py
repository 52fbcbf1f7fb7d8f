"""The tools for CMVN, deltas, splicing and transforms."""

from collections.abc import Callable, Iterator
from typing import Annotated

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, OptionError, located
from fastfeat._base.matrices import Floats
from fastfeat.cli.command import tool
from fastfeat.cli.console import Console
from fastfeat.cli.tools.table_loop import (
    SkipError,
    by_utterance,
    map_table,
    open_writer,
    refuse_as_output,
)
from fastfeat.io.objects.kinds import ENCODERS
from fastfeat.io.tables.entries import write_object
from fastfeat.io.tables.lookup import open_table
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import is_table, parse_rspecifier
from fastfeat.postprocess import cmvn, context
from fastfeat.postprocess.cmvn import Stats

Utt2Spk = Annotated[str, "Table of each utterance's speaker, to look up by speaker."]
NormVars = Annotated[bool, "Normalise the variance too."]


def _stats_function(weights: str) -> Callable[[str, Floats], Stats]:
    if not weights:
        return lambda key, features: cmvn.cmvn_stats(features)
    parse_rspecifier(weights)
    weights_of = by_utterance(weights, "", "vector", "weights")

    def weighted(key: str, features: Floats) -> Stats:
        if len(own := weights_of(key)) != len(features):
            raise SkipError(f"There are {len(features)} frames, but {len(own)} weights.")
        return cmvn.cmvn_stats(features, weights=own)

    return weighted


def _total(
    console: Console,
    entries: Iterator[tuple[str, Floats | None]],
    stats_of: Callable[[str, Floats], Stats],
) -> Stats | None:
    total = None
    for key, features in entries:
        try:
            if features is None:
                raise SkipError("It has no features.")
            total = cmvn.add_stats(total, stats_of(key, features))
            console.done(key)
        except SkipError as error:
            console.skip(key, error)
        except InputError as error:
            raise located(key, error) from None
    return total


@tool()
def compute_cmvn_stats(
    console: Console,
    feats_rspecifier: str,
    target: str,
    *,
    spk2utt: Annotated[str, "Table of each speaker's utterances, to sum by speaker."] = "",
    weights: Annotated[str, "Table of vectors with a weight for each frame."] = "",
    binary: Annotated[bool, "Write global statistics in binary."] = True,
) -> int:
    """Compute CMVN statistics: by utterance or speaker into a table, or globally into a file."""
    stats_of, encoder = _stats_function(weights), ENCODERS["double_matrix"]
    if not is_table(target):
        if spk2utt:
            raise OptionError(f"`spk2utt` needs a table to write to. Did you mean ark:{target}?")
        refuse_as_output(target, feats_rspecifier)
        total = _total(
            console, read_table(feats_rspecifier, kind="matrix", allow_pipes=True), stats_of
        )
        if total is not None:
            write_object(target, total, ENCODERS["matrix"], text=not binary)
    elif spk2utt:
        with (
            read_table(spk2utt, kind="token_vector", allow_pipes=True) as speakers,
            open_table(feats_rspecifier, kind="matrix", allow_pipes=True) as features,
            open_writer(target, encoder, feats_rspecifier) as writer,
        ):
            for speaker, keys in speakers:
                total = _total(console, ((key, features.get(key)) for key in keys), stats_of)
                if total is None:
                    console.warn(f"The speaker {speaker} has no statistics.")
                else:
                    writer.write(speaker, total)
    else:
        map_table(console, feats_rspecifier, target, stats_of, encoder=encoder)
    return console.finish()


@tool()
def apply_cmvn(
    console: Console,
    stats: str,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    utt2spk: Utt2Spk = "",
    norm_means: Annotated[bool, "Subtract the mean; if false, only copy."] = True,
    norm_vars: NormVars = False,
    reverse: Annotated[bool, "Undo the normalisation instead."] = False,
    skip_dims: Annotated[str, "Dimensions to leave alone, such as 13:14:15."] = "",
) -> int:
    """Normalise features. STATS is a table by utterance or speaker, or one file for all."""
    if norm_vars and not norm_means:
        raise OptionError("`norm_vars` needs `norm_means`.")
    dims = cmvn.parse_dims(skip_dims)
    if is_table(stats):
        refuse_as_output(feats_wspecifier, stats)
    stats_of = by_utterance(stats, utt2spk, "double_matrix", "statistics") if norm_means else None

    def normalise(key: str, features: Floats) -> Floats:
        if not stats_of:
            return features
        return cmvn.apply_cmvn(
            features, stats_of(key), norm_vars=norm_vars, reverse=reverse, skip_dims=dims
        )

    map_table(console, feats_rspecifier, feats_wspecifier, normalise)
    return console.finish()


def _skip_empty(features: Floats) -> None:
    if not len(features):
        raise SkipError("It has no frames.")


@tool()
def apply_cmvn_sliding(
    console: Console,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    cmn_window: Annotated[int, "Frames in the window."] = 600,
    min_cmn_window: Annotated[int, "Fewest frames at the start, if not centred."] = 100,
    center: Annotated[bool, "Centre the window on the frame; if false, it ends there."] = False,
    norm_vars: NormVars = False,
    max_warnings: Annotated[int, "0 silences the warning about floored variances."] = 5,
) -> int:
    """Normalise each frame by the frames in a window around or before it."""
    window = cmvn.SlidingWindow.checked(cmn_window, min_cmn_window, center, norm_vars)

    def normalise(key: str, features: Floats) -> Floats:
        _skip_empty(features)
        out, floored = window.normalise(features)
        if floored and max_warnings:
            console.warn(f"{key}: a variance was floored in {floored} frames.")
        return out

    map_table(console, feats_rspecifier, feats_wspecifier, normalise)
    return console.finish()


@tool()
def add_deltas(
    console: Console,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    delta_order: Annotated[int, "Highest derivative."] = 2,
    delta_window: Annotated[int, "Frames on each side, for each order."] = 2,
    truncate: Annotated[int, "If not 0, first keep only this many dimensions."] = 0,
) -> int:
    """Append time derivatives."""
    whole_number("delta_order", delta_order, 0, context.MAX_ORDER)
    whole_number("delta_window", delta_window, 1, context.MAX_CONTEXT)

    def extend(key: str, features: Floats) -> Floats:
        _skip_empty(features)
        whole_number("truncate", truncate, 0, features.shape[1])
        return context.add_deltas(
            features[:, : truncate or None], order=delta_order, window=delta_window
        )

    map_table(console, feats_rspecifier, feats_wspecifier, extend)
    return console.finish(empty_is_fine=True)


@tool()
def splice_feats(
    console: Console,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    left_context: Annotated[int, "Frames before."] = context.SPLICE_CONTEXT,
    right_context: Annotated[int, "Frames after."] = context.SPLICE_CONTEXT,
) -> int:
    """Join each frame with its neighbours."""
    left = whole_number("left_context", left_context, 0, context.MAX_CONTEXT)
    right = whole_number("right_context", right_context, 0, context.MAX_CONTEXT)
    map_table(
        console,
        feats_rspecifier,
        feats_wspecifier,
        lambda _, features: context.splice(features, left=left, right=right),
    )
    return console.finish(empty_is_fine=True)


@tool()
def transform_feats(
    console: Console,
    transform: str,
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    utt2spk: Utt2Spk = "",
) -> int:
    """Apply a linear or affine transform: a table by utterance or speaker, or one file for all."""
    if is_table(transform):
        refuse_as_output(feats_wspecifier, transform)
    transform_of = by_utterance(transform, utt2spk, "matrix", "transform")

    def apply(key: str, features: Floats) -> Floats:
        matrix = transform_of(key)
        try:
            return context.transform(features, matrix)
        except InputError as error:
            raise SkipError(error) from None

    map_table(console, feats_rspecifier, feats_wspecifier, apply)
    return console.finish()
