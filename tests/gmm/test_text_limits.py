import pytest

from fastfeat import InputError
from fastfeat.gmm import parser


@pytest.mark.parametrize("read", [lambda each: each.array(2), lambda each: each.integers()])
def test_a_huge_text_matrix_in_a_model_is_refused(read):
    with pytest.raises(InputError, match=r"lda\.mat: .* over the limit of 4 MiB"):
        parser.parse_bytes(b" [" + b"0\n" * (3 << 20) + b"]", "lda.mat", read)


def test_so_are_many_smaller_ones(monkeypatch):
    def read_all(each):
        return [each.array(2).tolist() for _ in range(3)]

    text = b" [ 1 2\r\n\n 3 4 ; 5 6 ]\n" * 3
    assert parser.parse_bytes(text, "final.mdl", read_all) == [[[1, 2], [3, 4], [5, 6]]] * 3
    monkeypatch.setattr(parser, "_MOST_TEXT_NUMBERS", 17)
    with pytest.raises(InputError, match="over 17 numbers as text"):
        parser.parse_bytes(text, "final.mdl", read_all)
