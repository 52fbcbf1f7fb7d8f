"""Corpora at URLs, and the single pass over a tar that is remote or compressed."""

import json
import os
import pickle
import threading
from pathlib import Path

import pytest

import fastfeat
from fastfeat import FileError, InputError, cli
from fastfeat._base import locations, remote
from fastfeat.io import packed
from support import assert_same_bits, lines, mfa_models
from support.corpora import audio_bytes, json_lines, put, put_parquet, read, said, tar_bytes
from support.servers import S3_SECRET, s3_server, web_server

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:Ids changed")]


@pytest.fixture
def server(here, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
    with web_server() as server:
        yield server


def members(numbers):
    """Their speakers do not sort as their names do, so the ids are known only at the end."""
    found = {}
    for n in numbers:
        found |= {
            f"u{n}.flac": n,
            f"u{n}.json": json.dumps({"text": f"say {n}", "speaker": f"s{n % 2}"}),
        }
    return found


def put_inputs():
    for n, numbers in enumerate((range(3), range(3, 6))):
        put(
            {
                f"c/{n}.tar": tar_bytes(members(numbers)),
                f"c/{n}.tgz": tar_bytes(members(numbers), "w:gz"),
            }
        )
    rows = [{"id": f"u{n}", "text": f"say {n}", "speaker": f"s{n % 2}"} for n in range(6)]
    put({f"c/clips/u {n}.flac": n for n in range(6)})
    put(
        {
            "c/m.jsonl": json_lines(
                *(row | {"wav": f"u {n}.flac", "duration": 0.5} for n, row in enumerate(rows))
            )
        }
    )
    put({"c/shards.list": "0.tar\n1.tgz\n"})
    cells = [row | {"audio": {"bytes": audio_bytes(n), "path": ""}} for n, row in enumerate(rows)]
    put_parquet("c/a.parquet", cells, row_group_size=2)


INPUTS = ["{0..1}.tar", "{0..1}.tgz", "shards.list", "a.parquet", "m.jsonl"]


def assert_same_result(got, wanted):
    for name in ("text", "utt2spk", "utt2dur"):
        assert not Path(wanted, name).exists() or lines(f"{got}/{name}") == lines(
            f"{wanted}/{name}"
        )
    for name in ("feats", "cmvn"):
        ours, theirs = (fastfeat.open_table(f"scp:{each}/{name}.scp") for each in (got, wanted))
        assert list(ours) == list(theirs)
        for key in ours:
            assert ours[key] == pytest.approx(
                theirs[key], rel=0 if name == "feats" else 1e-12, abs=0
            )


@pytest.mark.parametrize("name", INPUTS)
def test_a_url_gives_what_its_file_does_through_dropped_connections(name, server):
    put_inputs()
    fastfeat.extract(f"c/{name}", "local", nj=1)
    server.drops_after, server.busy = 9000, 2
    fastfeat.extract(f"{server.url}/c/{name}", "out", nj=2)
    assert_same_result("out", "local")
    assert fastfeat.extract(f"{server.url}/c/{name}", "out", nj=1).reused == 6
    records = fastfeat.read_records(f"{server.url}/c/{name}")
    assert [(each.text, each.audio.duration) for each in sorted(records, key=lambda r: r.text)] == [
        (f"say {n}", 0.5) for n in range(6)
    ]
    fastfeat.extract("out", "again", nj=1, allow_urls=True)
    assert lines("again/utt2dur") == lines("local/utt2dur")


@pytest.mark.parametrize(
    "options",
    [{}, {"compress": True, "speed": "0.9,1", "volume": "0.5,2"}, {"format": "lhotse"}],
    ids=str,
)
def test_a_tar_is_fetched_once_and_a_rerun_fetches_only_what_changed(server, options):
    put_inputs()
    server.takes_ranges = False
    fastfeat.extract("c/{0..1}.tar", "local", nj=1, **options)
    url = f"{server.url}/c/{{0..1}}.tar"
    fastfeat.extract(url, "out", nj=1, **options)
    assert server.gets == {"c/0.tar": 1, "c/1.tar": 1}
    if "format" not in options:
        assert_same_result("out", "local")
    assert not list(Path("out").rglob("*.features"))
    put({"c/1.tar": tar_bytes(members(range(3, 7)))})
    report = fastfeat.extract(url, "out", nj=1, **options)
    assert (report.reused * 7, server.gets) == (report.done * 3, {"c/0.tar": 1, "c/1.tar": 2})
    fastfeat.extract(url, "out", nj=1, overwrite=True, num_mel_bins=20, **options)
    assert server.gets == {"c/0.tar": 2, "c/1.tar": 3}


@pytest.fixture
def decompressions(monkeypatch):
    seen, real = [], packed.decompressed
    monkeypatch.setattr(packed, "decompressed", lambda *a: seen.append(a[1]) or real(*a))
    return seen


def test_a_gzipped_tar_is_decompressed_once_though_some_members_are_bad(decompressions):
    cut = audio_bytes()[:9000]
    odd = {"junk.wav": b"junk", "cut.wav": cut, "cut.txt": "x", "bare.wav": cut}
    put({"a.tgz": tar_bytes(odd | members(range(60)), "w:gz")})
    with pytest.warns(fastfeat.FastfeatWarning):
        report = fastfeat.extract("a.tgz", "out", nj=1)
    assert (report.done, list(report.failed), len(report.warnings)) == (61, ["cut", "junk"], 1)
    assert decompressions == ["gzip"]


@pytest.mark.parametrize(("order", "passes"), [(str, 1), (lambda name: name[-1], 2)])
def test_records_take_one_pass_if_texts_lie_by_their_audio(decompressions, order, passes):
    own = members(range(50))
    put({"a.tgz": tar_bytes({name: own[name] for name in sorted(own, key=order)}, "w:gz")})
    records = list(fastfeat.read_records("a.tgz"))
    assert {each.id: each.text for each in records} == {f"u{n}": f"say {n}" for n in range(50)}
    assert len(decompressions) == passes


def test_features_that_a_refused_run_left_are_not_taken_for_other_options():
    put({"a.tgz": tar_bytes({"a.wav": 0}, "w:gz")})
    fastfeat.extract("a.tgz", "out", nj=1)
    put({"a.tgz": tar_bytes({"a.wav": 1}, "w:gz")})
    with pytest.raises(fastfeat.OptionError, match="other options"):
        fastfeat.extract("a.tgz", "out", nj=1, num_ceps=5)
    fastfeat.extract("a.tgz", "out", nj=1)
    assert fastfeat.open_table("scp:out/feats.scp")["a"].shape == (48, 13)


def test_a_server_without_ranges_is_read_on_after_a_drop(server):
    put({"a": (data := bytes(range(251)) * 40)})
    server.takes_ranges, server.drops_after = False, 1000
    with locations.open_ranges(locations.Url(f"{server.url}/a")) as file:
        start = file.raw.read(len(data))
        server.drops_after = None
        assert start + file.read() == data


def test_a_stream_is_fetched_ahead_of_its_reader(server, monkeypatch):
    put({"big": bytes(1 << 20)})
    has_ended, close = threading.Event(), remote._File.close
    monkeypatch.setattr(remote._File, "close", lambda self: (close(self), has_ended.set()))
    with locations.open_stream(locations.Url(f"{server.url}/big")) as stream:
        assert has_ended.wait(60)
        assert len(stream.read()) == 1 << 20


def test_parquet_is_listed_without_its_audio(server):
    cells = [{"audio": {"bytes": audio_bytes(n, 8), "path": f"{n}.wav"}} for n in range(8)]
    put_parquet("a.parquet", cells, row_group_size=2)
    assert len(read(f"{server.url}/a.parquet").utterances) == 8
    assert server.sent["a.parquet"] < os.path.getsize("a.parquet") / 8


@pytest.mark.parametrize("name", ["0.tar", "0.tgz", "m.jsonl"])
def test_a_stream_that_ends_early_fails_the_run(server, name):
    put_inputs()
    server.ends_at = os.path.getsize(f"c/{name}") - 100
    with pytest.raises(FileError, match="it ended after"):
        fastfeat.extract(f"{server.url}/c/{name}", "out", nj=1)
    with pytest.raises(FileError, match="it ended after"):
        list(fastfeat.read_records(f"{server.url}/c/{name}"))
    assert not os.path.exists("out/feats.scp")


def test_a_file_that_changes_between_two_connections_is_not_joined(server):
    put({"a": bytes(100)})
    server.drops_after = 50
    with locations.open_ranges(locations.Url(f"{server.url}/a")) as file:
        file.raw.read(99)
        os.utime("a", ns=(1, 1))
        with pytest.raises(FileError, match="changed while"):
            file.raw.read(99)


@pytest.mark.parametrize(
    "line",
    [
        "{}/a.wav",
        "a {}/a.wav",
        '{{"wav": "{}/a.wav"}}',
        "{}/a.tar",
        "path\n{}/a.wav",
        "{}/a.wav|some words",
    ],
)
def test_a_local_list_of_urls_is_followed_only_with_the_flag(server, line, capsys):
    put({"a.wav": 0, "a.tar": tar_bytes({"a.wav": 0}), "in/list": line.format(server.url) + "\n"})
    server.admits = lambda handler: pytest.fail("It was asked.")
    busy = server.busy
    assert cli.main(["extract", "in/list", "out"]) == 1
    assert ("--allow-urls" in capsys.readouterr().err, server.busy) == (True, busy)
    server.admits = lambda handler: True
    assert cli.main(["extract", "--nj=1", "--allow-urls", "--speed=0.9", "in/list", "out"]) == 0
    assert len(list(fastfeat.read_records("out", allow_urls=True))) == 1


def test_credentials_reach_the_server_and_nothing_else(server, capsys):
    put_inputs()
    server.admits = lambda h: (
        "SECRET" in h.path or h.headers["Authorization"] == "Basic bWU6U0VDUkVU"
    )
    login = server.url.replace("//", "//me:SECRET@")
    put({"list": f"{server.url}/c/0.tar?Signature=SECRET\n{login}/c/1.tgz\n{login}/no.tar\n"})
    statuses = [
        cli.main(["extract", "--nj=1", "--allow-urls", source, f"out/{n}"])
        for n, source in enumerate(
            ["list", f"{login}/c/m.jsonl", f"{login}/c/a.parquet", f"{login}/no"]
        )
    ]
    assert statuses == [1, 0, 0, 1]
    assert len(lines("out/0/text")) == 6
    written = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert not any(b"SECRET" in data for data in [*written, str(capsys.readouterr()).encode()])
    assert pickle.loads(pickle.dumps(locations.Url(login))).full == login


def test_a_folder_on_a_store_is_read_as_on_disk(here):
    store = pytest.importorskip("fsspec").filesystem("memory")
    put({"in/train/s/a.wav": 0, "in/train/s/a.txt": "x", "in/test/b.wav": 1, "in/test/b.txt": "y"})
    put(
        {
            "shards/0.tar": tar_bytes(members([0])),
            "d/wav.scp": "a ../in/test/b.wav\n",
            "d/text": "a z\n",
        }
    )
    top = f"memory://{here.name}"
    store.put(str(here), top, recursive=True)
    assert (
        said(read(f"{top}/in", split="train"))
        == said(read("in", split="train"))
        == {"s-a": ("s", "x")}
    )
    for name, text in (
        ("shards", "say 0"),
        ("shards/*.tar", "say 0"),
        ("in/test/b.wav", "y"),
        ("d", "z"),
    ):
        assert [each.text for each in fastfeat.read_records(f"{top}/{name}")] == [text]
    assert_same_bits(
        fastfeat.read_audio(f"{top}/in/test/b.wav").samples,
        fastfeat.read_audio("in/test/b.wav").samples,
    )
    with pytest.raises(InputError, match="cannot be opened"):
        read("nosuch://bucket/a.tar")


@pytest.mark.oracle
def test_a_real_s3_server_with_jobs_and_dask(tmp_path_factory, monkeypatch):
    import s3fs
    from distributed import Client

    put_inputs()
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        store = s3fs.S3FileSystem(
            endpoint_url=environment["AWS_ENDPOINT_URL"], skip_instance_cache=True
        )
        store.mkdir("corpus")
        store.put("c", "corpus/c", recursive=True)
        with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
            for n, name in enumerate([*INPUTS, "*.tgz", "clips"]):
                url = f"s3://corpus/c/{name}"
                fastfeat.extract(f"c/{name}", f"local{n}", nj=1)
                how = {"nj": 2} if n % 2 else {"executor": client.get_executor(pure=False)}
                report = fastfeat.extract(url, f"out{n}", **how)
                assert_same_result(f"out{n}", f"local{n}")
                assert fastfeat.extract(url, f"out{n}", nj=1).reused == report.done == 6
                assert len(list(fastfeat.read_records(url))) == 6
        store.pipe("corpus/c/1.tar", tar_bytes(members(range(3, 7))))
        report = fastfeat.extract("s3://corpus/c/{0..1}.tar", "out0", nj=1)
        assert (report.done, report.reused) == (7, 3)
    assert not any(
        S3_SECRET.encode() in p.read_bytes() for p in Path("out0").rglob("*") if p.is_file()
    )


@pytest.mark.parametrize("check", [False, True])
def test_info_fetches_a_tar_once(server, check):
    put({"a.tar": tar_bytes(members(range(4)) | {"junk.wav": b"junk", "twice.wav": 1})})
    local, fetched = (fastfeat.info(f"{top}/a.tar", check=check, nj=1) for top in (".", server.url))
    assert list(local.pop("unreadable")) == list(fetched.pop("unreadable")) == ["junk"]
    assert (fetched, server.gets) == (local, {"a.tar": 1})


@pytest.mark.parametrize("nj", [1, 2])
def test_align_fetches_a_tar_once(server, here, nj):
    mfa_models.set_up(here)
    tiny = {"-".join(path.parts[1:]): path.read_bytes() for path in Path("corpus").glob("*/*")}
    put({"a.tar": tar_bytes(tiny | {"cut.wav": audio_bytes()[:9000], "cut.txt": "one"})})
    for source, out in (("a.tar", "local"), (f"{server.url}/a.tar", "fetched")):
        summary = fastfeat.align_corpus(source, "words.dict", "model.zip", out, nj=nj)
        assert (len(summary.aligned), list(summary.failed)) == (4, ["cut"])
    assert server.gets == {"a.tar": 1}
    for name in summary.aligned:
        assert lines(f"fetched/{name}.TextGrid") == lines(f"local/{name}.TextGrid")
    assert not list(Path("fetched").rglob("*.features"))
