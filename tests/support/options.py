"""Seeded random feature options."""

WINDOWS = ["hamming", "hanning", "povey", "rectangular", "sine", "blackman"]


def random_options(rng, kind, rate=16000):
    """Kaldi's flags only, without dither. `rng` is a random.Random."""
    coin = lambda: rng.random() < 0.5  # noqa: E731
    length = rng.choice([0.025, 0.025, 0.02, 0.03, 0.032, rng.uniform(0.016, 0.05)]) * rate // 2 * 2
    options = {
        "sample_frequency": rate,
        "dither": 0,
        "frame_length": (length + 0.5) * 1000 / rate,
        "frame_shift": rng.choice([10, 10, 5, 12.5, 60]),
        "window_type": rng.choice(WINDOWS),
        "blackman_coeff": rng.choice([0.42, 0.4]),
        "preemphasis_coefficient": rng.choice([0.97, 0.97, 0, 0.5]),
        "energy_floor": rng.choice([0, 1, 1e6]),
        **{n: coin() for n in ("snip_edges", "round_to_power_of_two", "remove_dc_offset")},
        **{n: coin() for n in ("raw_energy", "subtract_mean")},
    }
    if kind == "spectrogram":
        return options
    options |= {
        "num_mel_bins": rng.choice([13, 23, 30, 40]),
        "low_freq": rng.choice([20, 0, 64]),
        "high_freq": rng.choice([0, -200, 0.45 * rate]),
        "use_energy": coin(),
        "htk_compat": coin(),
    }
    if coin():
        options |= {"vtln_warp": rng.choice([0.88, 1.1]), "vtln_high": 0.4 * rate}
    if kind == "fbank":
        return options | {"use_power": coin()}
    return options | {"num_ceps": rng.choice([1, 3, 13]), "cepstral_lifter": rng.choice([22, 0, 9])}
