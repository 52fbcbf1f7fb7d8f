"""Rebuilds tests/data with Kaldi, espeak-ng and sox: python tests/make_data.py"""

import shutil
import tempfile
from pathlib import Path

import fastfeat
from support import DATA, SAMPLE, flags, shell, training, write_files
from support.recorded import FEATURES, PITCH, PROCESSED_PITCH, TOOLS


def record_features(folder):
    folder.mkdir(parents=True)
    for name, (kind, options) in FEATURES.items():
        shell(
            f"compute-{kind}-feats --dither=0 {' '.join(flags(options))} "
            f"'scp:echo \"u sox {SAMPLE} -t wav - trim 0.1 0.4 |\" |' ark:{folder}/{name}.ark"
        )
    for name, (part, options) in PITCH.items():
        cut = f"sox {SAMPLE} -t wav - trim {part.start}s ={part.stop}s"
        shell(
            f"compute-kaldi-pitch-feats {' '.join(flags(options))} "
            f"'scp:echo \"u {cut} |\" |' ark:{folder}/{name}.ark"
        )
    for name, options in PROCESSED_PITCH.items():
        shell(
            f"process-kaldi-pitch-feats --delta-pitch-noise-stddev=0 {' '.join(flags(options))} "
            f"ark:{folder}/pitch.ark ark:{folder}/{name}.ark"
        )
    for name, command in TOOLS.items():
        shell(f"{command} > {name}", cwd=folder)


def record_model(folder, scratch):
    lang = training.make_lang(folder / "lang")
    write_files(folder, **{"mfcc.conf": training.MFCC_CONFIG})
    for audio, count, seed in ((scratch / "audio", 60, 0), (folder / "audio", 4, 1)):
        training.make_corpus(audio, count, seed)
        data = scratch / f"data{seed}"
        fastfeat.extract(audio, data, config=folder / "mfcc.conf", compress=True)
    model = training.train(folder / "model", scratch / "data0", lang)
    training.kaldi_align(data, lang, model, folder)
    for name, option in (("phones.ctm", "--ctm-output"), ("lengths.txt", "--write-lengths")):
        target = name if name.endswith("ctm") else f"ark,t:{name}"
        shell(f"ali-to-phones {option} model/final.mdl ark:ali.ark {target}", cwd=folder)
    shell("mkdir text; gmm-copy --binary=false model/final.mdl text/final.mdl", cwd=folder)
    shell("copy-tree --binary=false model/tree text/tree", cwd=folder)


if __name__ == "__main__":
    for part in ("kaldi", "tiny"):
        shutil.rmtree(DATA / part, ignore_errors=True)
    record_features(DATA / "kaldi")
    with tempfile.TemporaryDirectory() as scratch:
        record_model(DATA / "tiny", Path(scratch))
