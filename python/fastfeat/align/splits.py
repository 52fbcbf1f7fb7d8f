"""Which speakers Kaldi gives to each job.

The next training stage splits the data itself and reads ali.N.gz beside its Nth part, so the
parts must be the very ones that utils/split_data.sh makes.
"""

import itertools


def split_speakers(sizes: list[int], parts: int) -> list[range]:
    """Runs of speakers, given each one's number of utterances. There are at most `parts` runs.

    Kaldi starts with equally many speakers in each, and sweeps over the parts, handing a speaker
    across a border wherever that brings the two neighbours' sizes closer, until none moves.
    """
    parts = min(parts, len(sizes))
    totals = [0, *itertools.accumulate(sizes)]
    cuts = [-(-part * len(sizes) // parts) for part in range(parts + 1)]

    def try_to_move(border: int, step: int) -> bool:
        middle = totals[cuts[border - 1]] + totals[cuts[border + 1]]
        old, new = cuts[border], cuts[border] + step
        if abs(2 * totals[new] - middle) < abs(2 * totals[old] - middle):
            cuts[border] = new
        return cuts[border] != old

    moves = [m for part in range(parts) for m in ((part + 1, -1), (part, 1)) if 0 < m[0] < parts]
    while sum(try_to_move(*move) for move in moves):
        pass
    return [range(first, end) for first, end in itertools.pairwise(cuts)]
