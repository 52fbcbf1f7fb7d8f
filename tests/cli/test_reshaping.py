import shlex
import subprocess

import pytest

from support import FASTFEAT, cli, write_files

# The words, Kaldi's status, and its output without the layout.
CASES = [
    ("select-feats 2-1,0,0 ark:wide ark,t:-", 0, "a [ 3 2 1 1 6 5 4 4 ] b [ 9 8 7 7 ] c [ ]"),
    ("select-feats 3 ark:wide ark,t:-", 255, ""),
    ("select-feats 0 ark:empty ark,t:-", 0, ""),
    ("subsample-feats --n=2 ark:wide ark,t:-", 0, "a [ 1 2 3 ] b [ 7 8 9 ]"),
    ("subsample-feats --n=2 --offset=1 ark:wide ark,t:-", 0, "a [ 4 5 6 ]"),
    ("subsample-feats --n=-2 ark:narrow ark,t:-", 0, "b [ 0 0 ] a [ 5 5 ]"),
    ("subsample-feats --offset=2 ark:wide ark,t:-", 1, ""),
    ("paste-feats ark:wide ark:narrow ark:wide ark,t:-", 0, "b [ 7 8 9 0 7 8 9 ]"),
    (
        "paste-feats --length-tolerance=1 ark:narrow ark:wide ark,t:-",
        0,
        "b [ 0 7 8 9 ] a [ 5 1 2 3 ]",
    ),
    ("paste-feats ark:wide ark:empty ark,t:-", 255, ""),
    ("paste-feats ark:wide ark,t:-", 1, ""),
    ("paste-feats --binary=false row row -", 0, "[ 1 2 1 2 ]"),
    ("paste-feats row column -", 1, ""),
]


@pytest.fixture(autouse=True)
def tables(here):
    write_files(
        here,
        wide="a [ 1 2 3\n 4 5 6 ]\nb [ 7 8 9 ]\nc [ ]\n",
        narrow="b [ 0 ]\na [ 5 ]\n",
        empty="",
        row="[ 1 2 ]",
        column="[ 1\n 2 ]",
    )


@pytest.mark.parametrize("program", [FASTFEAT, pytest.param([], marks=pytest.mark.oracle)])
@pytest.mark.parametrize(("words", "status", "output"), CASES)
def test_columns_and_rows(program, words, status, output):
    done = subprocess.run([*program, *shlex.split(words)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (status, output.split()), done.stderr


@pytest.mark.parametrize("words", ["wav-copy a", "compute-cmvn-stats ark:a", "feat-to-dim ark:a"])
def test_a_single_file_does_not_replace_its_input(here, words):
    (here / "a").write_text("x [ 1 ]")
    assert "both input and output" in cli(*words.split(), "./a", status=255).stderr


def test_no_input_is_emptied_as_the_output(here):
    said = cli("paste-feats", "ark:wide", "ark:narrow", "ark:narrow", status=255).stderr
    assert "both input and output" in said
    assert (here / "narrow").read_text()
