"""Gives a function the keywords of a class of options, for editors and for help()."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from fastfeat._base.declared import describe
from fastfeat.features.plan import Floats
from fastfeat.features.signals import Sound

P = ParamSpec("P")

_DOC = """{summary}

Returns float32, (frames, dim).

Parameters
----------
samples : array_like or Audio
    One channel, on the int16 scale unless `scale` is given.
sample_rate : float, optional
    The rate of `samples`, if it may differ from `sample_frequency`. An Audio has its own.
{options}
"""


class FeatureFunction(Protocol[P]):
    def __call__(
        self,
        samples: Sound,
        sample_rate: float | None = None,
        *args: P.args,
        **options: P.kwargs,
    ) -> Floats: ...


def takes_options_of(
    cls: Callable[P, Any],
) -> Callable[[Callable[..., Floats]], FeatureFunction[P]]:
    def decorate(function: Callable[..., Floats]) -> FeatureFunction[P]:
        own = inspect.signature(function)
        options = list(inspect.signature(cast(Any, cls).__init__).parameters.values())[1:]
        parameters = [*list(own.parameters.values())[:-1], *options]
        cast(Any, function).__signature__ = own.replace(parameters=parameters)
        function.__doc__ = _DOC.format(summary=function.__doc__, options=describe(cls))
        return cast(FeatureFunction[P], function)

    return decorate
