"""Data does not run, an input that changes fails, and cost follows the job."""

import bz2
import gzip
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from fastfeat import FileError, InputError, cli
from fastfeat.corpus import resume
from fastfeat.io import packed
from support.corpora import audio_bytes, json_lines, put, put_parquet, read, said, tar_bytes

pytestmark = pytest.mark.usefixtures("here")

COMMAND = "touch ran; cat a.wav"
SOURCE = {"type": "command", "channels": [0], "source": COMMAND}
WITH_A_COMMAND = {
    "d": {"d/wav.scp": f"a {COMMAND} |\n", "d/utt2spk": "a a\n", "d/spk2utt": "a a\n"},
    "list.scp": {"list.scp": f"b a.wav\na {COMMAND} |\n"},
    "m.jsonl": {
        "m.jsonl": json_lines(
            {"id": "a", "sources": [SOURCE], "sampling_rate": 16000, "duration": 1}
        )
    },
}


@pytest.mark.parametrize("source", WITH_A_COMMAND)
def test_a_command_in_a_file_runs_only_with_permission(source, capsys):
    put(WITH_A_COMMAND[source] | {"a.wav": 0})
    assert cli.main(["extract", source, "out"]) == 1
    message = capsys.readouterr().err
    assert (COMMAND in message, "--allow-pipes" in message) == (True, True)
    with pytest.raises(InputError, match="allow_pipes"):
        fastfeat.read_records(source)
    assert not {"ran", "out"} & set(os.listdir())
    assert cli.main(["extract", "--nj=1", "--allow-pipes", source, "out"]) == 0
    assert os.path.exists("ran")


def test_the_python_api_runs_what_was_typed_but_not_what_a_file_holds():
    put(WITH_A_COMMAND["d"] | {"a.wav": 0, "targets.scp": "a | touch ran\n"})
    with pytest.raises(InputError, match="allow_pipes"):
        fastfeat.read_audio(f"{COMMAND} |")
    with pytest.raises(InputError, match="allow_pipes"):
        list(fastfeat.read_table("scp,p:cat d/wav.scp |"))
    with pytest.raises(InputError, match="allow_pipes"):
        fastfeat.open_table("scp:d/wav.scp")["a"]
    with (
        fastfeat.write_table("scp:targets.scp") as table,
        pytest.raises(InputError, match="allow_pipes"),
    ):
        table["a"] = np.zeros((1, 1))
    assert not os.path.exists("ran")
    assert fastfeat.read_audio(f"{COMMAND} |", allow_pipes=True).duration == 0.5
    assert fastfeat.open_table("scp:d/wav.scp", allow_pipes=True)["a"].duration == 0.5


def test_kaldis_tools_and_steps_keep_their_protocol():
    put(WITH_A_COMMAND["d"] | {"a.wav": 0, "conf/mfcc.conf": ""})
    assert cli.main(["compute-mfcc-feats", "scp:d/wav.scp", "ark:a.ark"]) == 0
    assert fastfeat.make_mfcc("d", nj=1).done == 1
    put({"f.scp": "a tail -c +3 a.ark |\n"})
    assert cli.main(["feat-to-len", "scp:f.scp", "ark,t:lengths"]) == 0
    assert Path("lengths").read_text().split() == ["a", "48"]


def test_a_transcript_between_bars_is_text_even_with_permission():
    put({"a.wav": 0, "filelist.txt": "a.wav|Please touch ran|\n"})
    assert said(read("filelist.txt", allow_pipes=True)) == {"a": ("a", "Please touch ran")}


def put_packed(kind):
    files = {"a.wav": 0, "b c.flac": 1, "d.aiff": audio_bytes(2, format="AIFF")}
    if kind == "it's":
        put({f"{kind}/{name}": content for name, content in files.items()})
    elif kind.endswith("parquet"):
        cells = [{"audio": {"bytes": audio_bytes(n), "path": f"{n}.wav"}} for n in range(3)]
        put_parquet(kind, cells, row_group_size=2)
    else:
        put({kind: tar_bytes(files, "w:gz" if kind.endswith("gz") else "w")})


@pytest.mark.parametrize(
    "options", [{}, {"speed": "0.9,1", "volume": "0.5,2"}, {"kaldi_wav_scp": True}], ids=str
)
@pytest.mark.parametrize("kind", ["it's", "it's.tar", "a.tgz", "a.parquet"])
def test_all_that_we_write_is_read_back_without_a_process(kind, options, monkeypatch):
    put_packed(kind)
    monkeypatch.setattr(subprocess, "Popen", None)
    fastfeat.extract(kind, "first", dither=0, nj=1, **options)
    fastfeat.extract("first", "second", dither=0, nj=1)
    first, second = (dict(fastfeat.read_table(f"scp:{n}/feats.scp")) for n in ("first", "second"))
    assert list(first) == list(second)
    for key, audio in fastfeat.read_table("scp:second/wav.scp"):
        np.testing.assert_allclose(second[key], first[key], atol=2e-3)
        np.testing.assert_array_equal(fastfeat.mfcc(audio, dither=0), second[key])


def test_lists_that_we_derived_do_not_hide_the_folder():
    put({"in/s/a.wav": 0, "in/s/a.txt": "old"})
    fastfeat.extract("in", "in", nj=1)
    put({"in/s/b.wav": 0, "in/s/a.txt": "new", "in/s/b.txt": "x"})
    corpus = read("in")
    assert (said(corpus), corpus.passed_over) == ({"s-a": ("s", "new"), "s-b": ("s", "x")}, [])


@pytest.mark.parametrize("kind", ["a.tar", "a.parquet"])
def test_a_container_that_is_replaced_after_listing_fails(kind):
    put_packed(kind)

    def replace(progress):
        if not progress.done:
            put({"new": Path(kind).read_bytes()})
            os.replace("new", kind)

    with pytest.raises(FileError, match="changed during the run"):
        fastfeat.extract(kind, "out", nj=1, progress=replace)
    assert not os.path.exists("out/feats.scp")


def test_a_file_that_changes_while_it_is_read_fails(monkeypatch):
    put({"in/a.wav": 0})
    compute = resume._compute
    monkeypatch.setattr(
        resume, "_compute", lambda *a: (compute(*a), put({"in/a.wav": audio_bytes(seconds=1)}))[0]
    )
    with pytest.raises(FileError, match=r"a\.wav changed during the run"):
        fastfeat.extract("in", "out", nj=1)


def test_a_wav_scp_that_is_older_than_its_tar_does_not_give_other_audio():
    put({"a.tar": tar_bytes({"a.wav": 0})})
    fastfeat.extract("a.tar", "first", nj=1)
    put({"a.tar": tar_bytes({"z.wav": audio_bytes(1, seconds=1)})})
    with pytest.raises(InputError, match="no such member any more"):
        fastfeat.extract("first", "second", nj=1)


def test_a_shard_that_has_gone_missing_does_not_cost_its_features():
    clip = audio_bytes(seconds=0.05)
    put({f"{n}.tar": tar_bytes({f"{n}-{m}.wav": clip for m in range(30)}) for n in range(2)})
    fastfeat.extract("{0..1}.tar", "out", nj=1)
    os.remove("1.tar")
    with pytest.raises(InputError, match="30 utterances would lose their features"):
        fastfeat.extract("{0..1}.tar", "out", nj=1)
    assert len(fastfeat.open_table("scp:out/feats.scp")) == 60


def test_common_voices_download_is_not_read_with_its_splits_mixed():
    put({"cv.tar": tar_bytes({"en/clips/a.mp3": b"", "en/train.tsv": "", "en/test.tsv": ""})})
    with pytest.raises(InputError, match="Unpack it"):
        read("cv.tar")


def header(name, size=0, **fields):
    member = tarfile.TarInfo(name)
    member.size = size
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("pack", [bytes, lambda data: bz2.compress(data, 1)])
def test_links_in_a_tar_are_utterances_too(pack):
    links = header("b.wav", type=tarfile.LNKTYPE, linkname="./a.wav")
    links += header("s/c.wav", type=tarfile.SYMTYPE, linkname="../a.wav")
    links += header("b.txt", type=tarfile.LNKTYPE, linkname="a.txt")
    links += header("d.wav", type=tarfile.SYMTYPE, linkname="/elsewhere.wav")
    put(
        {
            "a.tar.bz2": pack(
                tar_bytes({"a.wav": 0, "a.txt": "x", "s/c.txt": "y"}) + links + bytes(1024)
            )
        }
    )
    with pytest.warns(fastfeat.FastfeatWarning, match="a link to /elsewhere.wav"):
        records = list(fastfeat.read_records("a.tar.bz2"))
    assert [(each.id, each.text, each.audio.duration) for each in records] == [
        (key, text, 0.5) for key, text in (("a", "x"), ("b", "x"), ("s-c", "y"))
    ]


def test_both_audio_members_of_a_sample_have_its_text():
    members = {"a.left.wav": b"", "a.right.wav": b"", "a.txt": "x"}
    members |= {"b.wav": b"", "b.noisy.wav": b"", "b.2.wav": b"", "b.txt": "y"}
    put({"a.tar": tar_bytes(members)})
    assert [each.text for each in read("a.tar").utterances] == ["x", "x", "y", "y", None]


def test_a_damaged_row_group_is_read_once(monkeypatch):
    rows = [{"audio": {"bytes": audio_bytes(n, 0.05), "path": f"{n}.wav"}} for n in range(40)]
    put_parquet("a.parquet", rows, compression="gzip", use_dictionary=False)
    data = Path("a.parquet").read_bytes()
    put({"a.parquet": data[:9000] + bytes(500) + data[9500:]})
    reads, cells = [], packed.RowGroup.cells
    monkeypatch.setattr(packed.RowGroup, "cells", lambda *a: reads.append(1) or cells(*a))
    with pytest.warns(fastfeat.FastfeatWarning) as warnings:
        assert list(fastfeat.read_records("a.parquet")) == []
    assert (len(reads), len(warnings)) == (1, 40)


def _large_texts():
    text = bz2.compress(b"a" * (size := (1 << 24) - 512))
    put({"in": b"".join(bz2.compress(header(f"{n}.txt", size)) + text for n in range(64))})
    os.rename("in", "in.tar.bz2")


def _large_member(start):
    zeros = gzip.compress(bytes(1 << 24))
    first = header("a.wav", 64 << 24) + start.ljust(1 << 24, b"\1")
    put({"in.tgz": gzip.compress(first) + zeros * 63 + gzip.compress(bytes(1024))})


def _parquet_of(count, text):
    arrow = pytest.importorskip("pyarrow")
    columns = {"path": "a.wav", "text": text}
    zeros = np.zeros(count, np.int8)
    table = arrow.table(
        {n: arrow.DictionaryArray.from_arrays(zeros, [x]) for n, x in columns.items()}
    )
    parquet = pytest.importorskip("pyarrow.parquet")
    parquet.write_table(
        table,
        "in.parquet",
        compression="zstd",
        store_schema=False,
        dictionary_pagesize_limit=1 << 30,
    )


BOMBS = {
    "Its texts would take over": _large_texts,
    "The member would take over": lambda: _large_member(audio_bytes()),
    "a recognised audio format": lambda: _large_member(b"\1"),
    "the line is over the limit": lambda: put(
        {"in.jsonl.gz": gzip.compress(b"a" * (1 << 24)) * 80}
    ),
    "in.csv.gz would take over": lambda: put(
        {
            "in.csv.gz": gzip.compress(b"path\ttext\n")
            + gzip.compress(b"a.wav\t" + b"a" * (1 << 22) + b"\n") * 50
        }
    ),
    "blank.csv.gz would take over": lambda: put(
        {"blank.csv.gz": gzip.compress(b"path,text\na.wav,x" + b"\n" * 10**7)}
    ),
    "The texts of": lambda: put(
        {
            "in.tgz": tar_bytes(
                {"k.txt": "a" * 10**7} | {f"k.a{n}.wav": "" for n in range(300)}, "w:gz"
            )
        }
    ),
    "Its text is over the limit": lambda: _parquet_of(1, "a " * 10**7),
    "nested too deeply": lambda: put({"in.json": '[{"a":' + "[" * 10**6}),
    "rows, and the limit": lambda: _parquet_of(10**7, "x"),
    "in.parquet: Its texts would take": lambda: _parquet_of(5000, "a" * (1 << 21)),
}
CAPPED = """
import resource, sys, fastfeat.cli
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
fastfeat.cli.main(["extract", "--nj=1", sys.argv[1], "out"])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
@pytest.mark.parametrize("cause", BOMBS)
def test_a_small_file_that_would_take_gigabytes_is_refused(cause):
    BOMBS[cause]()
    [name] = os.listdir()
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, name], capture_output=True, text=True, check=True
    )
    assert cause in done.stderr
    assert int(done.stdout) < 500_000
