"""A toy language whose phones are chords, so that the true boundaries are known."""

import re

import numpy as np
import soundfile

RATE = 16000
CHORDS = {
    "a": (700, 1200),
    "i": (300, 2300),
    "u": (330, 800),
    "m": (220, 1500),
    "s": (4500, 6000),
    "k": (1800, 3200),
}
WORDS = ["ami", "sak", "kumi", "isu", "mas", "ukam", "sima", "aku", "mik", "usa"]
# "mas" loses its last sound in every fourth place of a sentence.
DICTIONARY = "".join(f"{word} {' '.join(word)}\n" for word in WORDS) + "mas m a\n"


def _say(words, size, rng):
    """Returns the samples, and each word's start and end."""
    parts, times = [np.zeros(int(rng.uniform(0.2, 0.4) * RATE))], []
    for place, word in enumerate(words):
        start = sum(map(len, parts)) / RATE
        for phone in "ma" if word == "mas" and place % 4 == 0 else word:
            seconds = np.arange(int(rng.uniform(0.06, 0.14) * RATE)) / RATE
            pitches = np.array(CHORDS[phone]) * size * rng.uniform(0.97, 1.03, 2)
            parts.append(3000 * np.sin(2 * np.pi * pitches[:, None] * seconds).sum(axis=0))
        times.append((start, sum(map(len, parts)) / RATE))
        if word == "aku" or rng.random() < 0.1:
            parts.append(np.zeros(int(rng.uniform(0.15, 0.3) * RATE)))
    samples = np.concatenate([*parts, np.zeros(RATE // 4)])
    return (samples + rng.normal(0, 300, len(samples))).astype(np.int16), times


def make_toy_corpus(folder, seconds, seed=0, sizes=(0.95, 1.0, 1.05), words_each=8):
    """A folder for each speaker, whose pitches a size scales. Returns each file's word times."""
    rng, truth = np.random.default_rng(seed), {}
    while seconds > 0:
        speaker = len(truth) % len(sizes)
        words = [WORDS[rng.integers(len(WORDS))]]
        while len(words) < words_each:  # Equal sounds side by side would have no boundary.
            last = "as" if words[-1] == "mas" else words[-1][-1]
            words.append(rng.choice([word for word in WORDS if word[0] not in last]))
        name = f"s{speaker}_{len(truth):03}"
        samples, truth[name] = _say(words, sizes[speaker], rng)
        (folder / f"s{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"s{speaker}/{name}.wav", samples, RATE)
        (folder / f"s{speaker}/{name}.lab").write_text(" ".join(words))
        seconds -= len(samples) / RATE
    return truth


def mean_word_error(textgrids, truth):
    """In seconds."""
    errors = []
    for name, times in truth.items():
        words = next(textgrids.rglob(f"{name}.TextGrid")).read_text().split('"phones"')[0]
        found = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "[^"]', words)
        errors += abs(np.array(found, float) - times).ravel().tolist()
    return np.mean(errors)
