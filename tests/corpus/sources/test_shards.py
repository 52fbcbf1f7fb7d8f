"""Tar and parquet, and every kind of input through extract and read_records."""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastfeat
from fastfeat import FastfeatWarning
from fastfeat.corpus.sinks.lists import kaldi_entry
from fastfeat.corpus.sources import read_corpus, tar_format
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.io.packed import Forward
from support import ROOT, assert_same_bits, lines, noise, shell
from support.corpora import audio_bytes, json_lines, put, read, said, tar_bytes

pytestmark = pytest.mark.usefixtures("here")

KEYS = ["u3", "u0", "u2", "u1"]  # The number is the audio's seed.


def put_tars(mode="w", suffix="tar"):
    for number, keys in enumerate((KEYS[:2], KEYS[2:])):
        members = {}
        for key in keys:
            members |= {f"{key}.txt": f"say {key}", f"{key}.flac": int(key[1])}
        put({f"in/it's-{number:02}.{suffix}": tar_bytes(members, mode)})
    return "in"


def put_parquet(**options):
    arrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    cells = [{"bytes": audio_bytes(int(key[1])), "path": f"{key}.wav"} for key in KEYS]
    cells[1]["bytes"] = None
    put({"u0.wav": 0})
    texts = [f"say {key}" for key in KEYS]
    table = arrow.table({"file": ["/stale.wav"] * 4, "speech": cells, "sentence": texts})
    parquet.write_table(table, "in.parquet", row_group_size=2, **options)
    return "in.parquet"


def put_manifest():
    soundfile.write("long.wav", np.concatenate([noise(8000, seed) for seed in range(4)]), 16000)
    rows = [
        {
            "id": key,
            "wav": "long.wav",
            "offset": int(key[1]) / 2,
            "duration": 0.5,
            "txt": f"say {key}",
        }
        for key in KEYS
    ]
    put({"m.json": json_lines(*rows)})
    return "m.json"


INPUTS = {
    "tar": put_tars,
    "gzipped tar": lambda: put_tars("w:gz", "tar.gz"),
    "parquet": put_parquet,
    "parquet without statistics": lambda: put_parquet(write_statistics=False),
    "manifest": put_manifest,
}


@pytest.mark.parametrize("kind", INPUTS)
def test_extract_gives_a_valid_directory_and_resumes(kind):
    source = INPUTS[kind]()
    assert fastfeat.extract(source, "out", dither=0, nj=2).done == 4
    assert fastfeat.validate_data_dir("out") == []
    assert lines("out/text") == [f"{key} say {key}" for key in sorted(KEYS)]
    assert Path("out/utt2dur").read_text().split()[1::2] == ["0.5"] * 4
    for key, features in fastfeat.read_table("scp:out/feats.scp"):
        assert_same_bits(features, fastfeat.mfcc(noise(8000, int(key[1])), dither=0))
    assert fastfeat.extract(source, "out", dither=0, nj=1).reused == 4


@pytest.mark.parametrize("parts", [1, 2, 3])
@pytest.mark.parametrize("kind", INPUTS)
def test_workers_share_the_records(kind, parts):
    source = INPUTS[kind]()
    shares = [list(fastfeat.read_records(source, part=at, parts=parts)) for at in range(parts)]
    records = [record for share in shares for record in share]
    assert sorted(record.id for record in records) == sorted(KEYS)
    assert kind == "manifest" or parts == 1 or shares[1]
    for key, audio, text, speaker in records:
        assert (text, speaker, audio.sample_rate) == (f"say {key}", key, 16000)
        assert_same_bits(audio.samples, noise(8000, int(key[1])))


def test_a_record_that_cannot_be_decoded_is_skipped_with_a_warning():
    put({"a.tar": tar_bytes({"a.wav": b"junk", "b.wav": 0})})
    with pytest.warns(FastfeatWarning, match=r"Skipping a: \S*a.tar:a.wav: "):
        assert [record.id for record in fastfeat.read_records("a.tar")] == ["b"]


@pytest.fixture
def on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("kind", ["tar", "gzipped tar", "parquet"])
def test_the_entry_of_packed_audio_is_a_command_that_gives_it(kind, on_path):
    utterance = read(INPUTS[kind]()).utterances[-1]
    command = utterance.entry.removesuffix("|")
    data = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
    assert_same_bits(fastfeat.read_audio(data).samples, noise(8000, 1))


def test_entries_for_kaldi():
    put({"a.wav": 0, "a b.flac": 0, "a.ogg": audio_bytes(format="OGG")})
    assert [kaldi_entry(entry) for entry in ("a.wav", "cat x |", "a b.flac", "a.ogg")] == [
        "a.wav",
        "cat x |",
        "flac -c -d -s 'a b.flac' |",
        "fastfeat wav-copy --print-args=false -- a.ogg - |",
    ]


@pytest.mark.parametrize("given", ["in/it's-{00..01}.tar", "in/*.tar", "in/shards.list"])
def test_many_shards_come_as_a_pattern_or_a_list(given):
    put_tars()
    put({"in/shards.list": "it's-00.tar\nin/it's-01.tar\n"})
    assert list(said(read(given))) == KEYS


def test_members_find_their_text_and_speaker():
    members = {
        "./sp0.9-a.wav": b"",
        "./sp0.9-b.wav": b"",
        "./sp0.9-b.txt": "wenet b",
        "./sp0.9-a.TXT": "\ufeffwenet a\r\n",
        "x/y.audio.flac": b"",
        "x/y.meta.json": '{"sentence": "webdataset", "speaker_id": "x"}',
        "Libri/dev/1/2/1-2-3.flac": b"",
        "Libri/dev/1/2/1-2.trans.txt": "1-2-3 LIBRI\n",
        "bad.wav": b"",
        "bad.json": "{",
        "z.txt": "no audio",
    }
    put({"a.tgz": tar_bytes(members, "w:gz")})
    corpus = read("a.tgz")
    assert said(corpus) == {
        "sp0.9-a": ("sp0.9-a", "wenet a"),
        "sp0.9-b": ("sp0.9-b", "wenet b"),
        "x-y.audio": ("x", "webdataset"),
        "1-2-3": ("1", "LIBRI"),
    }
    assert "a.tgz:bad.wav: It is not JSON" in "".join(corpus.failed.values())
    assert "(1): a.tgz:z.txt" in corpus.passed_over[0]


def test_flags_choose_within_a_tar():
    put({"a.tar": tar_bytes({"s/t/a.wav": b"", "s/t/a.txt": "x", "s/t/a.json": '{"raw": "y"}'})})
    assert said(read("a.tar", text_column="raw", speaker_depth=1)) == {"s-t-a": ("s", "y")}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:1024], "cut short"),
        (lambda data: data[:1024] + b"?" + data[1025:], "no tar header at byte 1024"),
    ],
)
def test_a_damaged_shard_gives_what_came_before_and_says_so(spoil, cause):
    put({"in/a.tar": spoil(tar_bytes({"a.wav": b"x", "b.wav": b"x"}))})
    put({"in/b.tar": tar_bytes({"c.wav": b"x"}) + tar_bytes({"joined.wav": b"x"})})
    corpus = read("in")
    assert list(said(corpus)) == ["a", "c", "joined"]
    [message] = corpus.failed.values()
    assert "a.tar" in message
    assert cause in message


def test_a_shard_that_cannot_be_decompressed_fails_alone():
    packed = gzip.compress(tar_bytes({"a.wav": b"x"}))
    put({"in/a.tgz": packed[:10] + b"\xff" * 8 + packed[18:]})
    put({"in/b.tgz": tar_bytes({"b.wav": b"x"}, "w:gz")})
    corpus = read("in")
    assert list(said(corpus)) == ["b"]
    [message] = corpus.failed.values()
    assert "a.tgz" in message
    assert "while decompressing" in message


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_headers_are_read_as_tarfile_reads_them(format):
    names = ["a", "é" * 40 + "/" + "b" * 99, "c d"]
    data = tar_bytes({name: b"x" * 511 * at for at, name in enumerate(names)}, format=format)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        wanted = [(each.name, each.offset_data, each.size, True, "") for each in archive]
    assert list(tar_format.members(Forward(io.BytesIO(data), len(data), True))) == wanted


@pytest.mark.oracle
def test_kaldi_reads_the_wav_scp_that_is_written_for_it(on_path):
    put({"files/a.flac": 0, "files/b.wav": 1, "files/c.aiff": audio_bytes(2, format="AIFF")})
    for source, count in (("files", 3), (put_tars(), 4), (put_parquet(), 4)):
        fastfeat.extract(source, f"{source}.out", kaldi_wav_scp=True)
        durations = shell(f"wav-to-duration --read-entire-file scp:{source}.out/wav.scp ark,t:-")
        assert durations.split()[1::2] == [b"0.5"] * count


@pytest.mark.oracle
def test_dask_workers_read_shards():
    from distributed import Client

    sources = (put_tars("w:gz", "tgz"), put_parquet())
    with Client(n_workers=1, dashboard_address=None) as client:
        for source in sources:
            executor = client.get_executor(pure=False)
            assert fastfeat.extract(source, f"{source}.out", executor=executor).done == 4


@pytest.mark.oracle
def test_the_example_dataset_gives_each_utterance_once(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import shard_dataset

    batches = list(shard_dataset.batches(put_tars(), batch_size=2, workers=2))
    assert [key for batch in batches for key in batch["ids"]] == KEYS
    wanted = fastfeat.fbank(noise(8000, 3), num_mel_bins=80, dither=0)
    assert_same_bits(batches[0]["features"][0].numpy(), wanted)


def test_records_have_their_members_ids_however_the_speakers_fall_in_a_shard():
    put({"in/0.tar": tar_bytes({"a.wav": 0, "a.spk": "t", "b.wav": 0, "b.spk": "s"})})
    put({"in/1.tar": tar_bytes({"c.wav": 0, "c.spk": "s"})})
    assert [record.id for record in fastfeat.read_records("in")] == ["a", "b", "c"]
    assert list(said(read("in"))) == ["t-a", "s-b", "s-c"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_normalized_text_wins_wherever_it_lies(order):
    members = [("a.human.txt", "2"), ("a.wav", b""), ("a.normalized.txt", "two")]
    put({"a.tar": tar_bytes(dict(members[::order]))})
    assert said(read("a.tar")) == {"a": ("a", "two")}


def test_manifests_in_or_beside_shards_are_not_passed_over_silently():
    put({"in/a.tar": tar_bytes({"wavs/a.wav": b"", "metadata.csv": "a|x"})})
    put({"in/tarred_audio_manifest.json": "", "in/sizes.json": ""})
    beside, inside = read("in").passed_over
    assert "unpack the archive" in inside
    assert beside.startswith("Manifests passed over (1)")


def test_parquet_gives_its_ids_and_numbered_speakers():
    arrow = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    row = {"audio": {"bytes": b"x", "path": "a.flac"}, "text": "A", "speaker_id": 19, "id": "19-1"}
    parquet.write_table(arrow.Table.from_pylist([row]), "a.parquet")
    assert said(read("a.parquet")) == {"19-1": ("19", "A")}


@pytest.mark.parametrize("given", ["{a,b}/{0..1}.tar", "*/{0..1}.tar", "{a,b}/?.tar"])
def test_a_pattern_may_have_several_parts(given):
    names = ["a/0", "a/1", "b/0", "b/1"]
    put({f"{name}.tar": tar_bytes({f"{name}.wav": b""}) for name in names})
    assert sorted(said(read(given))) == ["a-0", "a-1", "b-0", "b-1"]


def test_json_whose_text_is_not_found_is_pointed_out():
    put({"a.tar": tar_bytes({"a.wav": b"", "a.json": '{"said": "x"}'})})
    assert "one of said holds the transcripts" in read("a.tar").passed_over[0]
    assert "has no key sad" in read("a.tar", text_column="sad").passed_over[0]
    assert read("a.tar", text_column="said").passed_over == []


def put_row(row):
    arrow = pytest.importorskip("pyarrow")
    pytest.importorskip("pyarrow.parquet").write_table(arrow.Table.from_pylist([row]), "a.parquet")


def test_a_list_with_a_usual_name_does_not_spoil_parquet():
    put_row({"audio": {"bytes": b"x", "path": "a.flac"}, "words": [{"word": "a", "start": 0}]})
    corpus = read("a.parquet")
    assert said(corpus) == {"a": ("a", None)}
    assert corpus.passed_over == ["Columns passed over, since they hold lists (1): words."]


@pytest.mark.parametrize("audio", [{"array": [0.5], "path": "a.wav"}, [{"bytes": b"x"}]])
def test_parquet_without_audio_files_is_refused_with_the_cause(audio):
    put_row({"audio": audio})
    with pytest.raises(fastfeat.InputError, match="holds decoded samples or a list"):
        read("a.parquet")


def test_ctrl_c_stops_the_threads_that_list_compressed_shards(monkeypatch):
    put({f"{name}.tgz": tar_bytes({f"{name}.wav": b""}, "w:gz") for name in "ab"})
    began, interrupted, listers, seen = threading.Event(), threading.Event(), [], []

    def members(stream):
        if stream.read_some(1) == b"a":
            began.wait(60)
            raise KeyboardInterrupt
        listers.append(threading.current_thread())
        began.set()
        interrupted.wait(60)
        for number in range(5):
            seen.append(number)
            yield tar_format.Member(f"{number}.wav", 0, 0, True)

    monkeypatch.setattr(tar_format, "members", members)
    with pytest.raises(KeyboardInterrupt):
        read_corpus(["a.tgz", "b.tgz"], SourceOptions(), threads=2)
    interrupted.set()
    listers[0].join()
    assert seen == [0]
