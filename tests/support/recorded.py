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
