"""PLP: its options, a plan up to the logs of its bands, and the tables of the stages after that.

See Hermansky, "Perceptual linear predictive (PLP) analysis of speech" (1990). As in HTK and Kaldi,
the bands are mel filters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastfeat._base.declared import option, require, whole_number
from fastfeat.features import weights
from fastfeat.features.kaldi_plans import filter_corners, framing, log_energy, mel_filters
from fastfeat.features.options import MelOptions, shared_option
from fastfeat.features.plan import SMALLEST_NORMAL, Floats, Log, Plan
from fastfeat.features.weights import Doubles

MAX_LPC_ORDER = 100


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PlpOptions(MelOptions):
    """The options of compute-plp-feats."""

    num_ceps: int = shared_option("num_ceps")
    use_energy: bool = option(True, "Replace C0 with the log energy.")
    cepstral_lifter: float = shared_option("cepstral_lifter")
    lpc_order: int = option(12, "Number of poles of the linear prediction.")
    compress_factor: float = option(0.33333, "Exponent that turns a band's power into loudness.")
    cepstral_scale: float = option(1.0, "Factor on the cepstra, but not on the energy.")

    def __post_init__(self) -> None:
        super().__post_init__()
        most = whole_number("lpc_order", self.lpc_order, 1, MAX_LPC_ORDER) + 1
        rule = f"from 1 to `lpc_order` + 1 ({most})"
        require(1 <= self.num_ceps <= most, "num_ceps", self.num_ceps, rule)
        exponent, scale = self.compress_factor, self.cepstral_scale
        require(0 < exponent <= 1, "compress_factor", exponent, "above 0 and at most 1")
        require(abs(scale) <= 1e9, "cepstral_scale", scale, "at most 1e9 in size")


class PredictionPlan(NamedTuple):
    cosines: Floats  # (order + 1, bands): from the bands' loudness to its autocorrelation.
    gains: Floats  # For each cepstrum: the lifter and the scale.
    has_energy: bool  # A column after the bands holds it, and it replaces C0.
    c0_last: bool


def bands_plan(options: PlpOptions) -> Plan:
    """Gives the log of each band's loudness, and then the log energy if that is used."""
    frames = framing(options)
    centres = weights.to_hertz(filter_corners(options)[1:-1])
    filters = mel_filters(options, frames["fft_size"]) * _equal_loudness(centres)[:, None]
    energy = None
    if options.use_energy:
        energy = log_energy(options, column=len(filters))
        if not options.raw_energy:  # Kaldi's PLP floors this one lower than its MFCC does.
            energy = energy._replace(floor=max(options.energy_floor, SMALLEST_NORMAL))
        filters = np.pad(filters, ((0, 1), (0, 0)))
    # The floor gives digital silence a flat spectrum, where Kaldi divides 0 by 0.
    log = Log.floored(SMALLEST_NORMAL, scale=options.compress_factor)
    return Plan(**frames, filterbank=filters, log=log, energy=energy)


def prediction_plan(options: PlpOptions) -> PredictionPlan:
    gains = weights.lifter(options.num_ceps, options.cepstral_lifter) * options.cepstral_scale
    return PredictionPlan(
        cosines=_inverse_dft(options.lpc_order, options.num_mel_bins).astype(np.float32),
        gains=gains.astype(np.float32),
        has_energy=options.use_energy,
        c0_last=options.htk_compat,
    )


def _equal_loudness(hertz: Doubles) -> Doubles:
    """The ear's sensitivity, as Hermansky approximates it."""
    square = hertz**2
    return (square / (square + 400**2)) ** 2 * (square + 1200**2) / (square + 3100**2)


def _inverse_dft(order: int, bands: int) -> Doubles:
    """For a symmetric spectrum whose first and last bands also stand at 0 Hz and at Nyquist."""
    angles = np.outer(np.arange(order + 1), np.linspace(0, np.pi, bands + 2))
    cosines = np.cos(angles) / (bands + 1)
    cosines[:, 1] += cosines[:, 0] / 2
    cosines[:, -2] += cosines[:, -1] / 2
    return cosines[:, 1:-1].round(14)
