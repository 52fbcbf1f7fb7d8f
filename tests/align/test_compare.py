"""compare-alignments."""

import json
from pathlib import Path

import pytest

import fastfeat
from support import cli
from support.textgrids import write_grid

WORDS = [(0.1, 0.5, "Yes"), (0.5, 0.7, "sil"), (0.7, 1.0, "no")]
PHONES = [(0.1, 0.3, "y_B"), (0.3, 0.5, "eh_E"), (0.7, 1.0, "n_S")]


@pytest.fixture(autouse=True)
def _folders(here):
    for name in ("ann/a", "ann/b", "bob/gone"):
        write_grid(f"true/{name}.TextGrid", {"word": WORDS, "phones": PHONES})
    write_grid("found/ann/a.TextGrid", {"words": WORDS, "phones": PHONES})
    words = [(0.11, 0.52, "yes"), (0.52, 0.6, "um"), (0.65, 1.1, "no")]
    phones = [(0.11, 0.3, "j"), (0.3, 0.52, "eh"), (0.65, 1.1, "m")]
    write_grid("found/b.TextGrid", {"Ann - words": words, "Ann - phones": phones})


def test_errors_are_those_of_both_ends_of_intervals_with_one_label():
    found = fastfeat.compare_alignments("true", "found")
    assert found.words == fastfeat.BoundaryErrors(
        mean=22.5, median=5, within={10: 5 / 8, 20: 6 / 8, 50: 7 / 8}, boundaries=8, unpaired=0
    )
    assert (found.phones.mean, found.phones.unpaired) == (2.5, 2)
    assert list(found.files.items()) == [("ann/b", pytest.approx(200 / 6)), ("ann/a", 0)]
    assert list(found.left_out) == ["bob/gone"]


@pytest.mark.parametrize(
    ("name", "text"), [("map.txt", "\ufeffj\ty\r\n\r\nn m\r\n"), ("map.yaml", "y: j\nm: [n, no]")]
)
def test_a_map_pairs_phones_of_different_sets(name, text):
    Path(name).write_text(text, "utf-8")
    done = cli("compare-alignments", "--json", "--phone-map", name, "true", "found")
    assert json.loads(done.stdout)["phones"]["mean"] == 15
    assert "Left out 1 files: bob/gone" in done.stderr


def test_the_command_scores_two_files():
    shown = cli("compare-alignments", "true/ann/a.TextGrid", "found/b.TextGrid").stdout.decode()
    assert "mean 45.0 ms, median 35.0 ms, within 10 ms 25.0%, 20 ms 50.0%, 50 ms 75.0%" in shown
    assert shown.endswith("33.3 ms  a\n")


def test_the_phones_of_a_long_recording_are_paired_however_far_off():
    for name, late in (("true", 0), ("found", 30)):
        words = [(late + n, late + n + 1, f"w{n}") for n in range(1100)]
        phones = [(late + n / 2, late + (n + 1) / 2, f"p{n * n % 101}") for n in range(2200)]
        del phones[7 if late else 2000]
        write_grid(f"{name}.TextGrid", {"words": words, "phones": phones}, seconds=1200)
    found = fastfeat.compare_alignments("true.TextGrid", "found.TextGrid").phones
    assert (found.mean, found.unpaired) == (30_000, 1)


def test_nothing_to_compare_is_an_error():
    write_grid("other.TextGrid", {"Ann": WORDS})
    with pytest.raises(fastfeat.InputError, match="no tier named words or phones"):
        fastfeat.compare_alignments("other.TextGrid", "found/b.TextGrid")
