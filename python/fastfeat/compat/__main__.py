"""`python -m fastfeat.compat`: runs a program with its feature calls on fastfeat."""

import sys
from collections.abc import Callable

from fastfeat.compat import install
from fastfeat.compat._hook import program

USAGE = """\
usage: python -m fastfeat.compat [--report] (SCRIPT | -m MODULE | -c CODE | -) [ARGS...]

Run a Python program unchanged, with its speech features computed by fastfeat.
A call that fastfeat cannot honour goes to the library that the program asked for.
Python's own options come first, as in: python -u -m fastfeat.compat train.py

  --report  At exit, list which functions ran on fastfeat, and which did not and why."""


def main(words: list[str]) -> int:
    report = words[:1] == ["--report"]
    run: Callable[[str, list[str]], None]
    match words[1:] if report else words:
        case ["-h" | "--help", *_]:
            print(USAGE)
            return 0
        case ["-m", name, *arguments]:
            run = program.run_module
        case [word, *arguments] if word.startswith("-m") and word != "-m":
            run, name = program.run_module, word.removeprefix("-m")
        case ["-" as name, *arguments]:
            run = program.run_stdin
        case ["--", name, *arguments]:
            run = program.run_path
        case ["-c", name, *arguments]:
            run = program.run_source
        case [name, *arguments] if not name.startswith("-"):
            run = program.run_path
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    install(report=report)
    try:
        run(name, arguments)
    except program.NoProgramError as error:
        print(f"fastfeat.compat: {error}", file=sys.stderr)
        return error.status
    except (Exception, KeyboardInterrupt) as error:
        program.shorten_traceback(error.__traceback__ and error.__traceback__.tb_next)
        raise
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
