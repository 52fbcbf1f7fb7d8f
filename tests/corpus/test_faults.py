"""Real kills, a real full disk, two runs at once, and a cluster that loses a worker."""

import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fastfeat
from support import FASTFEAT, cli, lines, write_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# Kills itself as it is about to make its Nth rename.
DIE_AT_RENAME = """
import os, sys, fastfeat
left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event == "os.rename" and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
fastfeat.make_mfcc("train", nj=1, num_ceps=5)
"""


def as_bytes(data="train"):
    return {key: value.tobytes() for key, value in fastfeat.read_table(f"scp:{data}/feats.scp")}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def heed_ctrl_c():
    """A shell's background jobs ignore it, and so would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def old_and_new(corpus):
    """The features with the default options, which are in place, and with 5 cepstra."""
    fastfeat.make_mfcc(corpus, num_ceps=5)
    new = as_bytes()
    fastfeat.make_mfcc(corpus)
    return as_bytes(), new


def hold_up(corpus):
    """Make one utterance wait for the file `go`. `waiting` gets its worker's id and its own."""
    entries = lines(corpus / "wav.scp")
    wait = "echo $PPID >w; echo $$ >>w; mv w waiting; until [ -e go ]; do sleep 0.02; done"
    entries[25] = f"s2-25 {wait}; cat audio/s2-25.wav |"
    (corpus / "wav.scp").write_text("\n".join(entries))


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("nj", [1, 2])
def test_a_signal_keeps_the_old_features_and_the_run_resumes(corpus, old_and_new, sign, nj):
    hold_up(corpus)
    command = [*FASTFEAT, "make-mfcc", f"--nj={nj}", "--num-ceps=5", "train"]
    run = subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed_ctrl_c
    )
    wait_for(Path("waiting").exists)
    assert "another run" in cli("make-mfcc", "train", status=1).stderr
    os.killpg(run.pid, sign)
    assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == (130 if sign == signal.SIGINT else -sign)
    assert as_bytes() == old_and_new[0]
    Path("go").touch()
    assert 24 <= fastfeat.make_mfcc(corpus, num_ceps=5).reused < 40
    assert as_bytes() == old_and_new[1]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only there")
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_workers_and_their_hung_commands_end_with_the_driver(corpus, sign):
    hold_up(corpus)
    command = [*FASTFEAT, "make-mfcc", "--nj=2", "train"]
    run = subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c)
    wait_for(Path("waiting").exists)
    worker, shell = map(int, lines("waiting"))
    assert worker != run.pid
    run.send_signal(sign)
    run.communicate(timeout=60)
    wait_for(lambda: not is_running(worker) and not is_running(shell))


def test_ctrl_c_does_not_wait_for_a_thread_with_a_hung_command(corpus):
    hold_up(corpus)
    script = (
        "import fastfeat, threading;"
        "threading.Thread(target=threading.Event().wait, daemon=True).start();"
        "fastfeat.make_mfcc('train', nj=2)"
    )
    run = subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.DEVNULL, preexec_fn=heed_ctrl_c
    )
    wait_for(Path("waiting").exists)
    run.send_signal(signal.SIGINT)
    try:
        assert run.wait(60) == -signal.SIGINT
    finally:
        Path("go").touch()


def test_the_children_of_a_killed_run_do_not_keep_its_lock(corpus):
    hold_up(corpus)
    script = (
        "import fastfeat, concurrent.futures as f, multiprocessing as m;"
        "fastfeat.make_mfcc('train', executor=f.ProcessPoolExecutor(1, m.get_context('fork')))"
    )
    run = subprocess.Popen([sys.executable, "-c", script], start_new_session=True)
    try:
        wait_for(Path("waiting").exists)
        run.kill()
        run.wait()
        assert fastfeat.fix_data_dir(corpus).kept == 40
    finally:
        os.killpg(run.pid, signal.SIGKILL)


def test_a_kill_at_any_step_leaves_old_or_new_features_or_none(corpus, old_and_new):
    outcomes = set()
    for step in (1, 20, 81, 100, 121, 122, 123, 999):
        subprocess.run([sys.executable, "-c", DIE_AT_RENAME, str(step)])
        there = (corpus / "feats.scp").exists()
        outcomes.add(old_and_new.index(as_bytes()) if there else None)
        options = [{}, {"num_ceps": 5}][step % 2]
        fastfeat.make_mfcc(corpus, **options)
        assert as_bytes() == old_and_new[step % 2]
        fastfeat.make_mfcc(corpus)
    assert outcomes == {0, 1, None}
    assert not list(corpus.rglob(".fastfeat-tmp*"))


@pytest.mark.parametrize("limit", [300, 1200])
def test_a_full_disk_keeps_the_old_features(corpus, old_and_new, limit):
    import resource

    def shrink_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = cli("make-mfcc", "--num-ceps=5", "train", status=1, preexec_fn=shrink_disk)
    assert "File too large" in done.stderr
    assert as_bytes() == old_and_new[0]


def test_a_terminal_gets_a_progress_bar(corpus):
    import fcntl
    import pty
    import termios

    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    # Slow enough for the bar to be redrawn.
    slow = write_files(Path("slow"), wav="a sleep 0.3; cat audio/s0-00.wav |\n", utt2spk="a a\n")
    subprocess.run([*FASTFEAT, "make-mfcc", slow], stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "h of audio" in shown
    assert "x real time, 00:00 left" in shown


@pytest.mark.oracle
def test_a_dask_cluster_that_loses_a_worker(
    corpus, old_and_new, here, tmp_path_factory, monkeypatch
):
    from distributed import LocalCluster

    hold_up(corpus)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        monkeypatch.chdir(here)
        scheduler = ["--scheduler", cluster.scheduler_address]
        run = subprocess.Popen([*FASTFEAT, "make-mfcc", *scheduler, "--num-ceps=5", "train"])
        wait_for(Path("waiting").exists)
        os.kill(int(lines("waiting")[0]), signal.SIGKILL)
        Path("go").touch()
        assert run.wait(120) == 0
        assert as_bytes() == old_and_new[1]

        tiny = shutil.copytree(Path(__file__).parents[1] / "data/tiny", here / "tiny")
        words = ["align", "--fmllr", "true", "--mfcc-config=mfcc.conf", "audio", "lang", "model"]
        cli(*words, "local", cwd=tiny)
        cli(*words, "remote", *scheduler, cwd=tiny)
        assert lines(tiny / "remote/phones.ctm") == lines(tiny / "local/phones.ctm")
