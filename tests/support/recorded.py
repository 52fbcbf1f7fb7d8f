"""What real Kaldi was asked, for the files in tests/data/kaldi."""

# From 0.1 s to 0.5 s of the sample.
FEATURES = {
    "mfcc": ("mfcc", {}),
    "mfcc-htk": ("mfcc", {"htk_compat": True, "use_energy": False, "snip_edges": False}),
    "mfcc-8k": ("mfcc", {"sample_frequency": 8000, "allow_downsample": True, "vtln_warp": 0.9}),
    "fbank": ("fbank", {"num_mel_bins": 80}),
    "fbank-400": (
        "fbank",
        {"round_to_power_of_two": False, "use_energy": True, "use_power": False},
    ),
    "spectrogram": ("spectrogram", {"frame_shift": 100, "window_type": "hamming"}),
    "plp": ("plp", {}),
    "plp-htk": (
        "plp",
        {"htk_compat": True, "use_energy": False, "vtln_warp": 1.1, "cepstral_scale": 10},
    ),
    "plp-order": (
        "plp",
        {
            "lpc_order": 17,
            "num_ceps": 9,
            "compress_factor": 0.25,
            "cepstral_lifter": 7,
            "raw_energy": False,
            "num_mel_bins": 30,
        },
    ),
}

# The stretch of the sample, in samples, and the flags of compute-kaldi-pitch-feats.
PITCH = {
    "pitch": (slice(0, 64000), {}),
    "pitch-centred": (slice(3000, 30000), {"snip_edges": False, "preemphasis_coefficient": 0.6}),
    "pitch-online": (slice(0, 30000), {"nccf_ballast_online": True, "nccf_ballast": 300}),
    "pitch-search": (
        slice(0, 30000),
        {
            "min_f0": 70,
            "max_f0": 600,
            "soft_min_f0": 60,
            "penalty_factor": 0.4,
            "delta_pitch": 0.002,
        },
    ),
    "pitch-filters": (
        slice(0, 30000),
        {
            "resample_frequency": 3300,
            "lowpass_cutoff": 700,
            "lowpass_filter_width": 3,
            "upsample_filter_width": 2,
            "frame_length": 12,
            "frame_shift": 7,
        },
    ),
}

# The flags of process-kaldi-pitch-feats, run on pitch.ark without noise.
PROCESSED_PITCH = {
    "processed": {},
    "processed-other": {
        "add_raw_log_pitch": True,
        "pov_scale": 3,
        "pov_offset": 0.5,
        "pitch_scale": 4,
        "delta_pitch_scale": 7,
        "delta_window": 5,
        "normalization_left_context": 20,
        "normalization_right_context": 3,
        "delay": 4,
    },
    "processed-two": {
        "add_pov_feature": False,
        "add_delta_pitch": False,
        "add_raw_log_pitch": True,
    },
}

# The standard output of each, run in that folder.
TOOLS = {
    **{
        f"compressed-{method}.ark": "copy-feats --compress=true "
        f"--compression-method={method} ark:mfcc.ark ark:-"
        for method in range(1, 8)
    },
    "expanded-1.ark": "copy-feats ark:compressed-1.ark ark:-",
    "expanded-3.ark": "copy-feats ark:compressed-3.ark ark:-",
    "expanded-5.ark": "copy-feats ark:compressed-5.ark ark:-",
    "vad.ark": "compute-vad --vad-energy-threshold=11.5 ark:mfcc.ark ark:-",
    "vad-votes.ark": "compute-vad --vad-energy-threshold=1.5 --vad-energy-mean-scale=1 "
    "--vad-frames-context=2 --vad-proportion-threshold=0.4 ark:mfcc.ark ark:-",
    "voiced.ark": "select-voiced-frames ark:mfcc.ark ark:vad.ark ark:-",
    "text.ark": "copy-feats ark:mfcc.ark ark,t:-",
    "length.ark": "feat-to-len ark:mfcc.ark ark:-",
    "dim.txt": "feat-to-dim ark:mfcc.ark -",
    "stats.ark": "compute-cmvn-stats ark:mfcc.ark ark:-",
    "global.mat": "compute-cmvn-stats ark:mfcc.ark -",
    "cmvn.ark": "apply-cmvn --norm-vars=true --skip-dims=2:3 ark:stats.ark ark:mfcc.ark ark:-",
    "reverse.ark": "apply-cmvn --norm-vars=true --reverse=true global.mat ark:cmvn.ark ark:-",
    "sliding.ark": "apply-cmvn-sliding --cmn-window=9 --min-cmn-window=14 ark:mfcc.ark ark:-",
    "centred.ark": "apply-cmvn-sliding --cmn-window=9 --center --norm-vars ark:mfcc.ark ark:-",
    "deltas.ark": "add-deltas --delta-order=3 --truncate=5 ark:mfcc.ark ark:-",
    "spliced.ark": "splice-feats --left-context=2 --right-context=0 ark:mfcc.ark ark:-",
    "affine.ark": "transform-feats global.mat ark:cmvn.ark ark:-",
    "softmax.ark": "copy-matrix --scale=0.1 --apply-softmax-per-row --apply-power=2 "
    "ark:mfcc.ark ark:-",
}
