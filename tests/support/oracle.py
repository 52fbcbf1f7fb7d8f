"""Features from a live Kaldi."""

import fastfeat
from support import flags, shell


def kaldi_features(kind, samples, rate, options, folder):
    with fastfeat.write_table(f"ark:{folder}/wav.ark") as archive:
        archive["u"] = (samples, rate)
    command = (
        f"compute-{kind}-feats {' '.join(flags(options))} ark:{folder}/wav.ark ark:{folder}/out"
    )
    shell(command)
    return dict(fastfeat.read_table(f"ark:{folder}/out"))["u"]
