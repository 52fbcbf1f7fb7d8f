"""Trains tiny models with Kaldi's programs on espeak-ng's speech."""

import math
import random

from support import shell, write_files

LEXICON = [
    ("<unk>", "spn"),
    ("<pause>", "sil"),
    ("yes", "y eh s"),
    ("no", "n ow"),
    ("know", "n ow"),
    ("so", "s ow"),
    ("oh", "ow"),
    ("yen", "y eh n"),
    ("yen", "y ih n"),
    ("sin", "s ih n"),
]
SPOKEN = ["yes", "no", "so", "oh", "yen", "sin"]
MFCC_CONFIG = "--sample-frequency=8000\n--num-ceps=8\n--dither=0\n"
SCALES = "--transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1"
PLACES = {"_B": "begin", "_E": "end", "_I": "internal", "_S": "singleton"}


def _state(number, targets, classes=None):
    classes = f"<PdfClass> {number}" if classes is None else classes
    arcs = " ".join(f"<Transition> {target} {1 / len(targets)}" for target in targets)
    return f"<State> {number} {classes} {arcs} </State>"


TOPOLOGIES = {
    "plain": [_state(0, [0, 1]), _state(1, [1, 2]), _state(2, [2, 3])],
    "skips": [_state(0, [0, 1, 2]), _state(1, [2, 0, 3]), _state(2, [2, 3])],
    "two-pdf": [_state(0, [0, 1], "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1")],
    "silent-state": [_state(0, [0, 1]), _state(1, [2], ""), _state(2, [2, 3], "<PdfClass> 1")],
}


def make_corpus(folder, count, seed):
    """A folder for each speaker, with audio and transcripts."""
    rng = random.Random(seed)
    for number in range(count):
        voice = ["m1", "f2"][number % 2]
        text = " ".join(rng.choices(SPOKEN, k=rng.randint(2, 5)))
        stem = write_files(folder / voice, **{f"{number:02}.txt": text + "\n"}) / f"{number:02}"
        pace = f"-s {rng.randint(130, 190)} -g {rng.choice([0, 0, 15])}"
        # A little noise stands in for the room: digital silence has no variance to model.
        shell(
            f"espeak-ng -v en+{voice} {pace} --stdout '{text}' | "
            f"sox -R -t wav - -r 8000 -b 16 {stem}.flac gain -6 pad 0.15 0 dither -p 11"
        )


def make_lang(folder, topology="plain", marked=True):
    """With `marked`, phones are position-dependent."""
    bases = list(dict.fromkeys(["sil", *(p for _, sounds in LEXICON for p in sounds.split())]))
    suffixes = list(PLACES) if marked else [""]
    names = list(dict.fromkeys(["<eps>", "sil", *(b + s for b in bases for s in suffixes)]))
    phones = {name: number for number, name in enumerate(names)}
    words = {w: n for n, w in enumerate(dict.fromkeys(["<eps>", *(w for w, _ in LEXICON)]))}

    # State 1 is between words, and state 2 before an optional silence.
    half, free = math.log(2), 3
    arcs, entries = [f"0 1 0 0 {half}", f"0 2 0 0 {half}", "2 1 1 0"], ["0 0 1"]
    for word, sounds in LEXICON:
        sounds = sounds.split()
        marks = ["_S"] if len(sounds) == 1 else ["_B", *["_I"] * (len(sounds) - 2), "_E"]
        ids = [phones[sound + mark * marked] for sound, mark in zip(sounds, marks, strict=True)]
        entries.append(" ".join(map(str, [words[word], words[word], *ids])))
        state, label = 1, words[word]
        for phone in ids[:-1]:
            arcs.append(f"{state} {free} {phone} {label}")
            state, label, free = free, 0, free + 1
        arcs += [f"{state} {end} {ids[-1]} {label} {half}" for end in (1, 2)]

    sets = [[str(n) for name, n in phones.items() if name.split("_")[0] == b] for b in bases]
    states = TOPOLOGIES[topology]
    write_files(
        folder,
        **{
            "phones.txt": "".join(f"{name} {n}\n" for name, n in phones.items()),
            "words.txt": "".join(f"{word} {n}\n" for word, n in words.items()),
            "oov.int": "1\n",
            "L.txt": "\n".join([*arcs, "1", ""]),
            "topo": f"<Topology> <TopologyEntry> <ForPhones> {' '.join(map(' '.join, sets))} "
            f"</ForPhones> {' '.join(states)} <State> {len(states)} </State> "
            "</TopologyEntry> </Topology>\n",
        },
    )
    extras = {
        "optional_silence.csl": ["1"],
        "silence.csl": [":".join(sets[0] + sets[1])],
        "sets.int": list(map(" ".join, sets)),
        "roots.int": [f"shared split {' '.join(each)}" for each in sets],
        "align_lexicon.int": entries,
    }
    if marked:
        places = [f"{n} {PLACES.get(name[-2:], 'nonword')}" for name, n in phones.items() if n]
        extras["word_boundary.int"] = places
    write_files(
        folder / "phones", **{name: "\n".join([*rows, ""]) for name, rows in extras.items()}
    )
    shell("fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst", cwd=folder)
    return folder


def _inputs(data, lang):
    """Specifiers of the features as a model sees them, and of the transcripts."""
    features = (
        f"ark,s,cs:apply-cmvn --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp "
        f"scp:{data}/feats.scp ark:- | add-deltas --delta-order=1 ark:- ark:- |"
    )
    words = dict(line.split() for line in (lang / "words.txt").read_text().splitlines())
    rows = map(str.split, (data / "text").read_text().splitlines())
    text = "".join(
        " ".join([key, *(words.get(w, "1") for w in said)]) + "\n" for key, *said in rows
    )
    (data / "text.int").write_text(text)
    return f"'{features}'", f"ark:{data}/text.int"


def train(folder, data, lang, context=(3, 1)):
    """A monophone model, and from it one whose tree sees (width, centre) phones."""
    write_files(folder, delta_opts="--delta-order=1\n")
    features, text = _inputs(data, lang)
    window = f"--context-width={context[0]} --central-position={context[1]}"
    shell(
        f"""
        graphs() {{ compile-train-graphs tree final.mdl {lang}/L.fst {text} ark:graphs; }}
        update() {{
          gmm-acc-stats-ali final.mdl {features} ark:ali acc
          gmm-est --min-gaussian-occupancy=3 --mix-up=$1 final.mdl acc final.mdl
          gmm-align-compiled {SCALES} --beam=200 final.mdl ark:graphs {features} ark:ali
        }}
        gmm-init-mono --shared-phones={lang}/phones/sets.int --train-feats={features} \
          {lang}/topo 16 final.mdl tree
        graphs
        align-equal-compiled ark:graphs {features} ark:ali
        for gaussians in 0 0 0 0 0 30 40 40; do update $gaussians; done

        acc-tree-stats {window} final.mdl {features} ark:ali stats
        compile-questions {window} {lang}/topo {lang}/phones/sets.int questions
        build-tree {window} --max-leaves=40 --thresh=10 stats {lang}/phones/roots.int questions \
          {lang}/topo new.tree
        gmm-init-model new.tree stats {lang}/topo new.mdl
        convert-ali final.mdl new.mdl new.tree ark:ali ark:new.ali
        mv new.tree tree; mv new.mdl final.mdl; mv new.ali ali
        graphs
        for gaussians in 60 90 120 120; do update $gaussians; done
        rm acc ali graphs questions stats
        cp {lang}/phones.txt .
        """,
        cwd=folder,
    )
    return folder


def kaldi_align(data, lang, model, out):
    """Without pruning, into ali.ark and scores.txt."""
    features, text = _inputs(data, lang)
    shell(
        f"compile-train-graphs {model}/tree {model}/final.mdl {lang}/L.fst {text} ark:- | "
        f"gmm-align-compiled {SCALES} --beam=100000 {model}/final.mdl ark:- {features} "
        f"ark,t:{out}/ali.ark ark,t:{out}/scores.txt"
    )
