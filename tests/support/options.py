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
    if kind == "vad":
        return options | random_vad_options(rng)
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
    if kind == "plp":
        options |= {"lpc_order": rng.choice([12, 12, 13]), "cepstral_scale": rng.choice([1, 2])}
        options["compress_factor"] = rng.choice([0.33333, 0.2])
    return options | {"num_ceps": rng.choice([1, 3, 13]), "cepstral_lifter": rng.choice([22, 0, 9])}


def random_vad_options(rng):
    return {
        "vad_energy_threshold": rng.choice([5, 5.5, 0, 10]),
        "vad_energy_mean_scale": rng.choice([0.5, 0.7, 1, 0]),
        "vad_frames_context": rng.choice([0, 1, 2, 7, 5000]),
        "vad_proportion_threshold": rng.choice([0.6, 0.12, 0.2, 0.9]),
    }


def random_pitch_options(rng, rate=16000):
    return {
        "sample_frequency": rate,
        "frame_length": rng.choice([25, 25, 10, 40.3]),
        "frame_shift": rng.choice([10, 10, 5.3, 30]),
        "snip_edges": rng.random() < 0.5,
        "min_f0": rng.choice([50, 30, 75.5, 290]),
        "max_f0": rng.choice([400, 300, 800]),
        "soft_min_f0": rng.choice([10, 0, 30]),
        "penalty_factor": rng.choice([0.1, 0.1, 0.02, 2]),
        "delta_pitch": rng.choice([0.005, 0.005, 0.003, 0.04]),
        "nccf_ballast": rng.choice([7000, 7000, 10]),
        "nccf_ballast_online": rng.random() < 0.3,
        "preemphasis_coefficient": rng.choice([0, 0, 0.9]),
        "resample_frequency": rng.choice([4000, 4000, 2600]),
        "lowpass_cutoff": rng.choice([1000, 850]),
        "lowpass_filter_width": rng.choice([1, 1, 4]),
        "upsample_filter_width": rng.choice([5, 5, 2]),
    }


def random_processing_options(rng):
    """Without noise."""
    switches = (
        "add_pov_feature",
        "add_normalized_log_pitch",
        "add_delta_pitch",
        "add_raw_log_pitch",
    )
    chosen = rng.sample(switches, rng.randint(1, 4))
    return {
        **{name: name in chosen for name in switches},
        "pov_scale": rng.choice([2, 0.7]),
        "pov_offset": rng.choice([0, 0.3]),
        "pitch_scale": rng.choice([2, 1.1]),
        "normalization_left_context": rng.choice([75, 0, 9]),
        "normalization_right_context": rng.choice([75, 0, 4000]),
        "delta_pitch_scale": rng.choice([10, 3]),
        "delta_pitch_noise_stddev": 0,
        "delta_window": rng.choice([2, 1, 6]),
        "delay": rng.choice([0, 0, 3]),
    }
