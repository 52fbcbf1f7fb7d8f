"""Compares the results of a drop-in and its original."""

from collections.abc import Mapping

import numpy as np


def assert_close(got, wanted, context, power=0):
    """In the log domain. Results that are not logs become powers when raised to `power`."""
    assert type(got) is type(wanted), context
    if isinstance(wanted, Mapping):
        assert list(got) == list(wanted), context
        got, wanted = list(got.values()), list(wanted.values())
    if isinstance(wanted, list | tuple) or getattr(wanted, "dtype", None) == np.dtype(object):
        for pair in zip(got, wanted, strict=True):
            assert_close(*pair, context, power)
    elif hasattr(wanted, "shape"):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), context
        got, wanted = np.asarray(got).astype(float), np.asarray(wanted).astype(float)
        if power:  # 80 dB below the peak, a single bin is mostly rounding.
            got, wanted = (
                np.log(each**power + 1e-8 * wanted.max() ** power) for each in (got, wanted)
            )
        errors = np.where(np.isnan(got) & np.isnan(wanted), 0, abs(got - wanted))
        assert errors.mean() <= 3e-4, context
        assert errors.max() <= 2e-2, context
    else:
        assert got == wanted, context
