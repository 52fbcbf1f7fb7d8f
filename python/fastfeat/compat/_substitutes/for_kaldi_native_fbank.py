"""kaldi-native-fbank's extractors, made from its own options and raising its kinds of error."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import kaldi_native_fbank as original

from fastfeat._base.errors import InputError, OptionError
from fastfeat.compat import kaldi_native_fbank as ours


class _StreamError(InputError, RuntimeError):
    """The original raises RuntimeError for NaN, and for samples after the end."""


def _require_known(values: dict[str, Any], options: Any) -> None:
    known = {each.name for each in dataclasses.fields(options)}
    for name, value in values.items():
        if name not in known:
            raise OptionError(f"This version has the option `{name}`, which fastfeat does not.")
        if isinstance(value, dict):
            _require_known(value, getattr(options, name))


def _disguised(online: Any, options_class: Any, dithers: bool = True) -> type:
    """Our class `online`, made to pass for the original of the same name."""
    # The hook has put a subclass of that name in the compiled class's place.
    namesakes = getattr(original, online.__name__).__mro__
    compiled = [cls for cls in namesakes if cls.__name__ == online.__name__][-1]

    class Disguised(online):  # type: ignore[misc]
        __class__ = compiled  # For isinstance.

        def __init__(self, opts: Any) -> None:
            if type(opts).__name__ != options_class.__name__:
                raise OptionError(f"`opts` is not a {options_class.__name__}.")
            values = opts.as_dict()
            options = options_class.from_dict(values)
            _require_known(values, options)
            if dithers and options.frame_opts.dither:
                raise OptionError("Its dither cannot be reproduced. Set `frame_opts.dither` to 0.")
            online.__init__(self, options)

        def accept_waveform(self, sampling_rate: float, waveform: Any) -> None:
            if isinstance(waveform, Iterator):
                waveform = list(waveform)
            try:
                if len(waveform):  # The original accepts an empty chunk even after the end.
                    online.accept_waveform(self, sampling_rate, waveform)
            except InputError as error:
                raise _StreamError(*error.args) from None

    Disguised.__name__ = Disguised.__qualname__ = compiled.__name__
    return Disguised


def __getattr__(name: str) -> type:
    """On demand, since older versions lack some of the classes."""
    match name:
        case "OnlineFbank":
            return _disguised(ours.OnlineFbank, ours.FbankOptions)
        case "OnlineMfcc":
            return _disguised(ours.OnlineMfcc, ours.MfccOptions)
        case "OnlineWhisperFbank":
            return _disguised(ours.OnlineWhisperFbank, ours.WhisperFeatureOptions, dithers=False)
    raise AttributeError(name)
