"""Commands as streams."""

import signal

import pytest

from fastfeat.io.streams import CommandError, open_input, open_output


@pytest.fixture
def sigchld_ignored():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGCHLD, before)


def test_a_failed_command_is_noticed_though_sigchld_is_ignored(sigchld_ignored):
    with open_input("echo 'a  b' # a comment |") as file:
        assert file.read() == b"a  b\n"
    with pytest.raises(CommandError, match="status 3"), open_input("echo part; exit 3 |") as file:
        file.read()
    with pytest.raises(CommandError, match="status 4"), open_output("| cat; exit 4"):
        pass
