"""Tables under threads, forks, errors, changes of folder and closed streams."""

import os
import pickle
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfeat
from fastfeat import FastfeatWarning, FileError, InputError, OptionError
from fastfeat.io.objects.kinds import DECODERS
from support import FASTFEAT, lines


def write_numbered(wspecifier, values):
    with fastfeat.write_table(wspecifier) as writer:
        for value in values:
            writer[f"u{value}"] = np.full((2, 2), value, np.float32)


def in_a_fork(check):
    """Whether `check` holds in a child process."""
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def test_threads_share_a_writer(here):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with fastfeat.write_table("ark,scp:a,a.scp") as writer, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: writer.write(f"{n}", np.full((500, 40), n, "f")), range(300)))
    finally:
        sys.setswitchinterval(interval)
    for table in ("ark:a", "scp:a.scp"):
        found = {key: value[-1, -1] for key, value in fastfeat.read_table(table)}
        assert found == {f"{n}": n for n in range(300)}


def test_a_fork_cannot_write_to_its_parents_archive(here):
    def refused():
        with pytest.raises(InputError, match="forked"), writer:
            writer["child"] = 2
        return True

    with fastfeat.write_table("ark,t:a") as writer:
        writer["parent"] = 1
        assert in_a_fork(refused)
    assert lines("a") == ["parent 1 "]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_that_exits_does_not_repeat_what_its_parent_wrote(here):
    program = """if True:
        import os, sys, fastfeat
        writers = [fastfeat.write_table(s) for s in ("ark,scp:a,scp", "ark:b.gz", "ark:| cat >c")]
        for writer in writers:
            writer["before"] = [1]
        if not os.fork():
            sys.exit()
        os.wait()
        for writer in writers:
            writer["after"] = [2]
            writer.close()
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    for rspecifier in ("scp:scp", "ark:a", "ark:b.gz", "ark:c"):
        entries = [(key, list(value)) for key, value in fastfeat.read_table(rspecifier)]
        assert entries == [("before", [1]), ("after", [2])]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full disk")
def test_nothing_follows_an_entry_that_was_written_in_part():
    writer = fastfeat.write_table("ark:/dev/full")
    with pytest.raises(FileError, match="No space"):
        writer["big"] = np.ones((999, 99), "f")
    with pytest.raises(InputError, match="only in part"):
        writer["small"] = 1
    with pytest.raises(FileError, match="No space"):
        writer.close()


def test_the_longest_key_is_the_same_for_writing_and_reading(here):
    with fastfeat.write_table("ark:a") as writer:
        writer["k" * 65536] = np.ones(1)
        with pytest.raises(InputError, match="65537 bytes; the limit is 65536"):
            writer["k" * 65537] = np.ones(1)
    assert list(dict(fastfeat.read_table("ark:a"))) == ["k" * 65536]


@pytest.mark.parametrize("line_break", "\n\r")
def test_an_scp_never_gets_a_line_break_from_a_name(here, line_break):
    with pytest.raises(OptionError, match="line break"):
        fastfeat.write_table(f"ark,scp:a{line_break}k ls |{line_break}b,a.scp")


def test_an_scp_goes_on_after_a_bad_entry(here):
    write_numbered("ark,scp:a,a.scp", range(3))
    (here / "a.scp").write_text((here / "a.scp").read_text().replace("u1 a", "u1 gone"))
    reader = fastfeat.read_table("scp:a.scp")
    next(reader)
    with pytest.raises(FileError, match=r"a\.scp:2: u1: gone"):
        next(reader)
    assert list(dict(pickle.loads(pickle.dumps(reader)))) == list(dict(reader)) == ["u2"]


def test_a_copy_of_a_permissive_reader_goes_on_after_what_was_skipped(here):
    write_numbered("ark,scp:a,a.scp", range(3))
    (here / "a.scp").write_text((here / "a.scp").read_text().replace("u0 a", "u0 gone"))
    reader = fastfeat.read_table("scp,p:a.scp")
    with pytest.warns(FastfeatWarning, match="u0"):
        assert next(reader)[0] == "u1"
    assert list(dict(pickle.loads(pickle.dumps(reader)))) == ["u2"]


def test_a_damaged_archive_never_seems_finished(here):
    write_numbered("ark:a", range(3))
    (here / "a").write_bytes((here / "a").read_bytes().replace(b"u1 \0BFM", b"u1 \0BXX"))
    reader = fastfeat.read_table("ark:a")
    for _ in range(2):
        with pytest.raises(InputError, match="entry u1"):
            list(reader)


@pytest.mark.parametrize("table", ["ark:a", "scp:a.scp"])
def test_an_interrupted_reader_never_seems_finished(here, table):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_numbered("ark,scp:a,a.scp", range(3))
    reader = fastfeat.read_table(table, kind=interrupt)
    with pytest.raises(KeyboardInterrupt):
        next(reader)
    with pytest.raises(InputError, match="cut off"):
        next(reader)


@pytest.mark.parametrize("table", ["ark:a", "scp:a.scp", "ark:cat a |"])
def test_a_table_stays_in_the_folder_where_it_was_opened(here, table):
    (here / "other").mkdir()
    write_numbered("ark,scp:a,a.scp", [1])
    mapping, reader = fastfeat.open_table(table), fastfeat.read_table(table)
    os.chdir("other")
    with fastfeat.write_table("ark,scp:a,a.scp") as writer:
        writer["u1"] = np.zeros((2, 2), np.float32)
    assert in_a_fork(lambda: mapping["u1"].all() and next(reader)[1].all())
    for opened in (*pickle.loads(pickle.dumps((mapping, reader))), mapping, reader):
        assert dict(opened)["u1"].all()


def test_a_fork_while_a_thread_is_reading(here):
    inside, resume, parent = threading.Event(), threading.Event(), os.getpid()

    def slow(*arguments):
        if os.getpid() == parent:
            inside.set()
            resume.wait()
        return DECODERS["matrix"](*arguments)

    def read_in_threads():
        with reader, ThreadPoolExecutor(4) as pool:
            keys = pool.map(lambda _: next(reader)[0], range(40))
            return sorted(keys) == sorted(f"u{n}" for n in range(40))

    write_numbered("ark:a", range(40))
    reader = fastfeat.read_table("ark:a", kind=slow)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(next, reader)
        inside.wait()
        outcomes = in_a_fork(read_in_threads), in_a_fork(lambda: reader.close() is None)
        resume.set()
    assert outcomes == (True, True)
    assert (first.result()[0], len(list(reader))) == ("u0", 39)


def run_in_shell(arguments):
    command = f"{shlex.join(FASTFEAT)} {arguments}"
    return subprocess.run(command, shell=True, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["ark:b", "ark:- >b"])
def test_without_stderr_the_archive_gets_no_log(here, target):
    write_numbered("ark:a", range(2))
    assert run_in_shell(f"copy-feats 'ark:echo said >&2; cat a |' {target} 2>&-").returncode == 0
    assert (here / "b").read_bytes() == (here / "a").read_bytes()


def test_a_closed_stream_is_an_error_only_if_it_is_used(here):
    write_numbered("ark:a", range(2))
    assert run_in_shell("copy-feats ark:a ark:b >&- <&-").returncode == 0
    for arguments in (
        "copy-feats ark:a ark:- >&-",
        "feat-to-len ark:a >&-",
        "copy-feats ark:- ark:b <&-",
    ):
        done = run_in_shell(arguments)
        assert done.returncode == 255
        assert done.stderr.endswith("is closed. Name a file instead.\n")


@pytest.mark.parametrize("side", ["input", "output"])
def test_ctrl_c_does_not_wait_for_a_hung_command(here, side):
    with fastfeat.write_table("ark:a") as writer:
        writer["u"] = np.ones((9999, 40), np.float32)
    hang = "sleep 0.2; kill -INT $PPID; exec sleep 600"
    tables = [f"ark:{hang} |", "ark:b"] if side == "input" else ["ark:a", f"ark:| {hang}"]
    done = subprocess.run(
        [*FASTFEAT, "copy-feats", *tables],
        capture_output=True,
        timeout=300,
        # A background job ignores the signal, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == 130
