"""A rerun gives what a fresh run would, redoes no more than it must, and leaves nothing stale."""

import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning
from fastfeat.corpus import decode, native_loop, resume
from fastfeat.corpus.stamps import command_inputs
from fastfeat.io.audio import libraries
from support import lines, noise, write_files
from support.corpora import put


def features(data):
    return dict(fastfeat.read_table(f"scp:{data}/feats.scp"))


def put_audio(path, samples=4000, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, noise(samples, seed), 16000)


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name[0] != ".")


@pytest.mark.parametrize(
    "change",
    [
        {"deltas": True},
        {"compress": True},
        {"mix_down": False},
        {"stack_step": 2},
        {"stack_count": 2},
        {"add_pitch": True},
        {"speed": 0.9},
        {"volume": (2, 3)},
        {"seed": 1},
    ],
    ids=str,
)
def test_whatever_bears_on_the_features_is_in_the_fingerprint(here, change):
    put_audio("in/a.wav")
    fastfeat.extract("in", "out")
    assert fastfeat.extract("in", "out", threads=2).reused == 1
    assert fastfeat.extract("in", "out", overwrite=True, **change).reused == 0


def test_shards_of_two_releases_are_never_mixed(corpus, monkeypatch):
    fastfeat.make_mfcc(corpus, nj=1)
    monkeypatch.setattr(fastfeat, "__version__", "later")
    with pytest.raises(fastfeat.FastfeatError, match="A worker has fastfeat later"):
        fastfeat.make_mfcc(corpus, nj=1)
    monkeypatch.setattr(resume.Task.__new__, "__defaults__", ("later",))
    assert fastfeat.make_mfcc(corpus, nj=1).reused == 0


def test_only_what_a_library_decoded_is_redone_when_it_changes(here, monkeypatch):
    put_audio("in/a.wav"), put_audio("in/b.ogg")
    fastfeat.extract("in", "out", nj=1)
    assert fastfeat.extract("in", "out", nj=1).reused == 2
    assert f"soundfile {soundfile.__version__}" in libraries.installed_decoders()
    monkeypatch.setattr(libraries, "installed_decoders", lambda: ["av 99"])
    assert fastfeat.extract("in", "out", nj=1).reused == 1


def test_a_job_that_is_repeated_does_no_harm(corpus):
    class Twice(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            super().submit(function, *arguments)
            return super().submit(function, *arguments)

    entries = [line.replace(" ", " dd status=none if=") + " |" for line in lines("train/wav.scp")]
    write_files(corpus, wav="\n".join(entries[:2] + lines("train/wav.scp")[2:]))
    with Twice(2) as pool:
        assert fastfeat.make_mfcc(corpus, executor=pool).done == 40
    assert len(features(corpus)) == 40


def test_a_read_that_failed_is_tried_again_though_the_file_is_the_same(corpus, monkeypatch):
    real = decode.open_entry

    def flaky(entry, **keywords):
        if "s1-15" in entry:
            raise fastfeat.FileError("Input/output error")
        return real(entry, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(native_loop, "_content", lambda *_: None)
        patch.setattr(decode, "open_entry", flaky)
        assert list(fastfeat.make_mfcc(corpus, nj=1).failed) == ["s1-15"]
    report = fastfeat.make_mfcc(corpus, nj=1)
    assert (report.done, report.reused) == (40, 39)


@pytest.mark.parametrize(
    ("command", "is_reused"),
    [
        ("cat a.wav |", True),
        ("cat 'a.wav' | cat |", True),
        ("cat<a.wav |", False),
        ("dd if=a.wav bs=4096 2>/dev/null |", False),
        ("sh -c 'cat a.wav' |", False),
        ("cat a.w* |", False),
        ("sh script |", False),
    ],
)
def test_a_command_is_reused_only_if_its_inputs_are_known_and_unchanged(here, command, is_reused):
    put_audio("a.wav")
    write_files(here, script="cat a.wav")
    data = write_files(here / "d", wav=f"a {command}\n", utt2spk="a a\n")
    fastfeat.make_mfcc(data, mfcc_config=None)
    assert fastfeat.make_mfcc(data, mfcc_config=None).reused == is_reused
    put_audio("a.wav", 8000)
    fastfeat.make_mfcc(data, mfcc_config=None)
    assert len(features(data)["a"]) == 48


@pytest.mark.parametrize(
    "command",
    [
        "ffmpeg -f concat -i a -f wav - |",
        "ffmpeg -i a -i concat:b -f wav - |",
        "sox a '|cat b' -t wav - |",
        "sox a b.m3u -t wav - |",
        "sox -n -t wav - synth 1 |",
        "cat a || cat b |",
        "cat a $B |",
        "cat a | mine.py |",
    ],
)
def test_commands_that_may_read_more_than_they_name(here, command):
    write_files(here, a="")
    assert command_inputs("sox a -r 8000 -t wav - |", str(here)) == [f"{here}/a"]
    assert command_inputs(command, str(here)) is None


def test_a_file_replaced_by_one_of_the_same_size_and_time_is_noticed(corpus):
    fastfeat.make_mfcc(corpus)
    put_audio("other.wav", 3000, seed=99)
    shutil.copystat("audio/s0-00.wav", "other.wav")
    os.replace("other.wav", "audio/s0-00.wav")
    assert fastfeat.make_mfcc(corpus).reused == 39


def test_a_config_file_in_the_output_is_left_as_it_is_if_it_is_the_one_given(corpus):
    fastfeat.extract(corpus, "out", num_ceps=5)
    before = lines("out/conf/mfcc.conf")
    fastfeat.extract(corpus, "out", config="out/conf/mfcc.conf", seed=1, overwrite=True)
    assert lines("out/conf/mfcc.conf") == before
    fastfeat.extract("out", "out", num_ceps=6, overwrite=True)
    assert lines("out/conf/mfcc.conf") == ["--num-ceps=6"]


def test_adding_or_removing_a_file_redoes_its_own_shard(here):
    for number in range(127):
        put_audio(f"in/s/{number:03}.wav", 500)
    fastfeat.extract("in", "out", nj=1)
    put_audio("in/s/004a.wav", 500)  # The 128th, at which a fresh run makes shards of four.
    assert fastfeat.extract("in", "out", nj=1).reused == 125
    os.remove("in/s/051.wav")
    assert fastfeat.extract("in", "out", nj=1).reused == 126
    fastfeat.extract("in", "fresh", nj=1)
    again, fresh = features("out"), features("fresh")
    assert [(k, v.tobytes()) for k, v in again.items()] == [(k, fresh[k].tobytes()) for k in fresh]


def test_new_speakers_get_new_statistics_from_the_old_features(corpus):
    fastfeat.extract(corpus, "out")
    keys = [line.split()[0] for line in lines(corpus / "utt2spk")]
    write_files(corpus, utt2spk="".join(f"{key} s\n" for key in keys))
    assert fastfeat.extract(corpus, "out").reused == 40
    wanted = fastfeat.cmvn_stats(np.vstack(list(features("out").values())))
    np.testing.assert_allclose(fastfeat.open_table("scp:out/cmvn.scp")["s"], wanted, rtol=1e-12)


@pytest.mark.parametrize("pool", [None, ThreadPoolExecutor, ProcessPoolExecutor])
def test_a_workers_warning_reaches_the_report_and_again_on_resuming(corpus, pool):
    os.truncate("audio/s1-15.wav", 5000)
    executor = pool and pool(2)
    for reused in (0, 40):
        with pytest.warns(FastfeatWarning, match="s1-15.wav is shorter") as caught:
            report = fastfeat.make_mfcc(corpus, nj=2, executor=executor)
        assert report.reused == reused
        assert report.warnings == tuple(str(each.message) for each in caught)
        assert lines(corpus / "log/make_mfcc_train.warnings") == list(report.warnings)
    if executor:
        executor.shutdown()


def test_an_archive_that_the_driver_cannot_see_is_an_error(corpus):
    fastfeat.make_mfcc(corpus)
    before = lines(corpus / "feats.scp")

    def lose_the_archives(progress):
        if progress.done == progress.total:
            for path in corpus.glob(".fastfeat/*/*.staged"):
                path.unlink()

    with pytest.raises(fastfeat.FileError, match=r"\.ark .* same file system"):
        fastfeat.make_mfcc(corpus, seed=1, progress=lose_the_archives)
    assert lines(corpus / "feats.scp") == before


def test_only_our_stale_files_are_removed(here):
    for name in "abc":
        put_audio(f"in/{name}.wav")
    fastfeat.extract("in", "out")
    write_files(here / "out/data", **{"raw_mfcc_out.9.ark": "mine"})
    os.remove("in/c.wav")
    fastfeat.extract("in", "out")
    assert len(names("out/data")) == 5  # Two shards, the statistics with their origin, and "mine".

    fastfeat.extract("in", "out", format="npy", feature_type="fbank", overwrite=True)
    assert names("out/data")[4:] == ["raw_mfcc_out.9.ark"]  # After two matrices and statistics.
    assert len(list(Path("out/.fastfeat/extract").glob("*.record"))) == 2
    assert names("out/conf") == ["fbank.conf"]
    write_files(here / "out/npy", **{"mine.npy": "mine"})
    os.remove("in/b.wav")
    fastfeat.extract("in", "out", format="npy", feature_type="fbank")
    assert names("out/npy") == ["a.npy", "mine.npy"]


def test_a_run_in_which_nothing_works_leaves_no_staged_files(corpus):
    with pytest.raises(fastfeat.InputError):
        fastfeat.make_mfcc(corpus, sample_frequency=8000)
    assert not list(corpus.rglob("*.ark"))


def test_a_folder_in_place_is_read_anew(here):
    for number in range(21):
        put_audio(f"in/{number:02}.wav", 500)
    write_files(here / "in", **{"bad.wav": "not audio"})
    assert list(fastfeat.extract("in", "in").failed) == ["bad"]
    put_audio("in/new.wav")
    report = fastfeat.extract("in", "in")
    assert (report.done, list(report.failed)) == (22, ["bad"])
    assert fastfeat.validate_data_dir("in", no_text=True) == []


def test_audio_that_a_users_own_list_lacks_is_named(here):
    put_audio("in/a.wav"), put_audio("in/new.wav")
    write_files(here / "in", wav="a in/a.wav\n")
    with pytest.warns(FastfeatWarning, match="does not name in/new.wav"):
        assert fastfeat.extract("in", "in").done == 1


def test_a_data_directory_in_place_keeps_its_own_lists(corpus):
    before = {path: path.read_bytes() for path in corpus.iterdir()}
    os.rename("audio/s0-01.wav", "away.wav")
    with pytest.warns(FastfeatWarning, match="keep what failed"):
        assert fastfeat.extract(corpus, corpus).done == 39
    os.rename("away.wav", "audio/s0-01.wav")
    assert fastfeat.extract(corpus, corpus).done == 40
    assert {path: path.read_bytes() for path in before} == before
    with pytest.raises(fastfeat.OptionError, match="which is the input"):
        fastfeat.extract(corpus, corpus, speed=0.9)


@pytest.mark.parametrize("has_record", [True, False])
def test_two_directories_of_one_name_share_a_folder_of_statistics(here, has_record):
    for name, size in (("a", 4000), ("b", 8000)):
        put_audio(f"{name}.wav", size)
        fastfeat.extract(f"{name}.wav", f"{name}/train")
        fastfeat.make_cmvn(f"{name}/train", None, "cmvn")
        if not has_record:
            shutil.rmtree("cmvn/.fastfeat")
    counts = [fastfeat.open_table(f"scp:{n}/train/cmvn.scp")[n][0, -1] for n in "ab"]
    assert counts == [23, 48]


def test_a_line_break_in_a_folders_name_reaches_no_scp(corpus, here):
    fastfeat.make_mfcc(corpus)
    odd = "x\nk touch ran |\ny"
    for run in (
        lambda: fastfeat.make_cmvn(corpus, None, odd),
        lambda: fastfeat.make_mfcc(corpus, None, odd),
        lambda: fastfeat.extract(corpus, odd),
        lambda: fastfeat.make_mfcc(shutil.copytree(corpus, odd), None, "mfcc"),
    ):
        with pytest.raises(fastfeat.OptionError, match="cannot hold the path"):
            run()


def test_records_from_a_later_release_are_not_guessed_at(corpus):
    fastfeat.make_mfcc(corpus)
    write_files(corpus / "data/.fastfeat/raw_mfcc_train", **{"owner.json": '{"version": 3}'})
    with pytest.raises(fastfeat.InputError, match="later fastfeat"):
        fastfeat.make_mfcc(corpus)


@pytest.mark.parametrize(
    "change", [{"segments": "u r 0.3 0.6\n"}, {"utt2warp": "u 0.9\n"}], ids=str
)
def test_a_moved_segment_or_another_warp_is_redone(here, change):
    put_audio("r.wav", 16000)
    lists = {"wav": "r r.wav\n", "utt2spk": "u s\n", "segments": "u r 0 0.3\n", "utt2warp": "u 1\n"}
    fastfeat.make_mfcc(write_files(here / "d", **lists), mfcc_config=None)
    assert fastfeat.make_mfcc(write_files(here / "d", **change), mfcc_config=None).reused == 0


@pytest.mark.parametrize("source", ["data", "data/wav.scp"])
@pytest.mark.parametrize("has_text", [False, True])
def test_a_wav_scp_without_speakers_can_change_between_runs_in_place(here, source, has_text):
    put({"a.wav": 0, "b.wav": 1, "c.wav": 2})
    for keys in ("ab", "bc"):
        put({"data/wav.scp": "".join(f"{key} {key}.wav\n" for key in keys)})
        if has_text:
            put({"data/text": "".join(f"{key} x\n" for key in keys)})
        assert not fastfeat.extract(source, "data", nj=1).failed
    assert list(features("data")) == ["b", "c"]
    assert fastfeat.validate_data_dir("data", no_text=not has_text) == []


def test_speakers_from_folders_outlast_an_edit_of_the_wav_scp(here):
    put({"in/s/a.wav": 0})
    fastfeat.extract("in", "in", nj=1)
    put({"in/wav.scp": "s-a in/s/a.wav\n"})
    fastfeat.extract("in", "in", nj=1)
    assert lines("in/utt2spk") == ["s-a s"]
