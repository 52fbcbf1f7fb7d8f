"""Recipes start thousands of short processes, which must load little and lose nothing."""

import subprocess
import sys

import numpy as np

import fastfeat

_PROGRAM = """
import atexit, sys
from fastfeat import cli

def main():
    atexit.register(lambda: print(*sys.modules))
    return real_main()

real_main, cli.main = cli.main, main
cli.run()
"""


def run(*arguments):
    command = [sys.executable, "-c", _PROGRAM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_tool_for_matrices_loads_no_audio_formats(here):
    with fastfeat.write_table("ark:a.ark") as writer:
        writer.write("a", np.ones((3, 2), np.float32))
    done = run("feat-to-len", "ark:a.ark", "ark,t:-")
    length, modules = done.stdout.splitlines()
    assert (done.returncode, length.split()) == (0, ["a", "3"])
    assert "fastfeat.io.objects.kinds" in modules.split()
    assert "fastfeat.io.audio.formats" not in modules.split()


def test_a_failure_keeps_its_status_and_message(here):
    done = run("feat-to-len", "ark:absent.ark", "ark,t:-")
    assert done.returncode == 255
    assert "absent.ark" in done.stderr
