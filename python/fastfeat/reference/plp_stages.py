"""PLP's stages after the filterbank. Arrays are (values, frames), as in `stages`."""

import numpy as np
from numpy import float32 as f32

from fastfeat.features.plan import SMALLEST_NORMAL, Floats
from fastfeat.features.plp_plan import PredictionPlan
from fastfeat.reference.stages import exp, log, multiply


def predict(plan: PredictionPlan, logs: Floats) -> Floats:
    """From the rows that `bands_plan` gives to rows of cepstra."""
    bands = plan.cosines.shape[1]
    correlation = multiply(plan.cosines, exp(logs.T[:bands]))
    predictor, error = fit_predictor(correlation)
    cepstra = predictor_to_cepstra(predictor[: len(plan.gains)])
    # Kaldi floors the log, not the power.
    cepstra[0] = np.maximum(log(error), f32(SMALLEST_NORMAL))
    cepstra *= plan.gains[:, None]
    if plan.has_energy:
        cepstra[0] = logs[:, bands]
    return np.ascontiguousarray(np.roll(cepstra, -1 if plan.c0_last else 0, axis=0).T)


def fit_predictor(correlation: Floats) -> tuple[Floats, Floats]:
    """Levinson's recursion: the coefficients, from row 1 on, and the power of what they leave."""
    a, error = np.zeros_like(correlation), correlation[0]
    for m in range(1, len(correlation)):
        unexplained = correlation[m]
        for j in range(1, m):
            unexplained = unexplained - a[j] * correlation[m - j]
        with np.errstate(over="ignore"):
            reflection = (unexplained / error).clip(f32(-1), f32(1))
        a[1:m] = a[1:m] - reflection * a[m - 1 : 0 : -1]
        a[m] = reflection
        error = error * np.maximum(1 - reflection * reflection, f32(1e-5))
        error = np.maximum(error, f32(SMALLEST_NORMAL))
    return a, error


def predictor_to_cepstra(a: Floats) -> Floats:
    c = np.zeros_like(a)
    for n in range(1, len(a)):
        total = np.zeros_like(a[0])
        for k in range(1, n):
            total += f32(k) * c[k] * a[n - k]
        c[n] = a[n] + total / f32(n)
    return c
