from typing import Annotated

from fastfeat.cli.command import script


def test_lists_of_arguments_and_repeated_flags(here):
    seen = []

    @script()
    def gather(console, first: str, *rest: str, extra: Annotated[tuple[str, ...], "More."] = ()):
        seen.append((first, rest, extra))

    words = ["--extra", "x", "a", "b", "--config", "conf", "--extra=y", "c"]
    (here / "conf").write_text("extra=w\n")
    assert gather.main(["a"]) == gather.main(words) == 0
    assert gather.main([]) == 1
    assert seen == [("a", (), ()), ("a", ("b", "c"), ("w", "x", "y"))]
