"""Gives a function the keywords of a class of options, for editors and for help()."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from numpy.typing import ArrayLike

from fastfeat._base.declared import describe
from fastfeat.features.plan import Floats
from fastfeat.features.signals import Sound

P = ParamSpec("P")

_FEATURES_DOC = """{summary}

Parameters
----------
features : array_like
    One utterance, as (frames, dim).
{options}
"""

_SAMPLES_DOC = """{summary}

Returns float32, (frames, dim).

Parameters
----------
samples : array_like, Audio, (samples, rate) or path
    One channel. Without `scale`, it must be plainly in [-1, 1] or on the int16 scale.
sample_rate : float, optional
    The rate of bare samples, if it may differ from `sample_frequency`.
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


class MatrixFunction(Protocol[P]):
    def __call__(self, features: ArrayLike, *args: P.args, **options: P.kwargs) -> Floats: ...


def takes_options_of(
    cls: Callable[P, Any],
) -> Callable[[Callable[..., Floats]], FeatureFunction[P]]:
    """For a function of samples, whose docstring is only a summary."""
    return lambda function: cast(FeatureFunction[P], _add_options(function, cls, _SAMPLES_DOC))


def takes_features_and_options_of(
    cls: Callable[P, Any],
) -> Callable[[Callable[..., Floats]], MatrixFunction[P]]:
    return lambda function: cast(MatrixFunction[P], _add_options(function, cls, _FEATURES_DOC))


def _add_options(function: Any, cls: Any, template: str) -> Any:
    own = inspect.signature(function)
    options = list(inspect.signature(cls.__init__).parameters.values())[1:]
    parameters = [*list(own.parameters.values())[:-1], *options]
    function.__signature__ = own.replace(parameters=parameters)
    function.__doc__ = template.format(summary=inspect.getdoc(function), options=describe(cls))
    return function
