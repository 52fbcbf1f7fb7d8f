"""Corpora as their publishers lay them out, and their splits."""

import json
import os

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, OptionError
from fastfeat.corpus.sources import manifests, splits
from support import noise
from support.corpora import audio_bytes, json_lines, put, put_parquet, read, said, tar_bytes

pytestmark = pytest.mark.usefixtures("here")


def spans(corpus):
    return {each.key: each.segment[:3] for each in corpus.utterances}


def assert_splits(path, names):
    with pytest.raises(
        OptionError, match=f"has several splits: {names}\\. Choose one with `split`"
    ):
        read(path)


def test_thchs_gives_each_utterance_once_with_its_words():
    for name, split in (("A2_0", "train"), ("D4_7", "test")):
        put(
            {
                f"in/data/{name}.wav": b"",
                f"in/data/{name}.wav.trn": f"绿 是 {split}\nlv4 shi4\nl v4\n",
            }
        )
        put({f"in/{split}/{name}.wav.trn": f"../data/{name}.wav.trn\n"})
        os.symlink(f"../data/{name}.wav", f"in/{split}/{name}.wav")
    assert_splits("in", "test, train")
    assert said(read("in", split="test")) == said(read("in/test")) == {"D4_7": ("D4", "绿 是 test")}
    whole = read("in", split="all")
    assert (said(whole), whole.passed_over) == (said(read("in/data")), [])


AISHELL_TEXT = {"in/transcript/aishell_transcript_v0.8.txt": "BAC009S0002W0122 而 对  楼市\n"}


def test_aishell_unpacked():
    put({"in/wav/train/S0002/BAC009S0002W0122.wav": b"", **AISHELL_TEXT})
    put({"in/wav/dev/S0724/BAC009S0724W0121.wav": b""})
    assert_splits("in", "dev, train")
    wanted = {"BAC009S0002W0122": ("S0002", "而 对 楼市")}
    assert said(read("in", split="train")) == said(read("in/wav/train")) == wanted


def test_aishell_with_its_speakers_still_packed():
    put({"in/wav/S0002.tar.gz": tar_bytes({"train/S0002/BAC009S0002W0122.wav": b""}, "w:gz")})
    put({"in/wav/S0724.tar.gz": tar_bytes({"dev/S0724/BAC009S0724W0121.wav": b""}, "w:gz")})
    put(AISHELL_TEXT)
    assert_splits("in", "dev, train")
    assert said(read("in", split="train")) == {"BAC009S0002W0122": ("S0002", "而 对 楼市")}


@pytest.mark.parametrize(
    ("folder", "end"), [("wav48", ".wav"), ("wav48_silence_trimmed", "_mic1.flac")]
)
def test_vctk(folder, end):
    put({f"in/{folder}/{who}/{who}_001{end}": b"" for who in ("p225", "p315")})
    put({"in/txt/p225/p225_001.txt": "Please call.\n"})
    assert list(said(read("in")).values()) == [("p225", "Please call."), ("p315", None)]


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_has_no_sample_numbers_among_its_words(case):
    for home in ("train/dr1/fabc0", "test/dr2/mxyz1"):
        put(
            {
                f"in/{case(f'{home}/sx1.wav')}": b"",
                f"in/{case(f'{home}/sx1.txt')}": "0 900 It is 5.\n",
            }
        )
    put({f"in/{case('train/dr1/fabc0/sx1.wav')}.wav": b""})
    wanted = {case("fabc0_sx1"): (case("fabc0"), "It is 5.")}
    assert said(read("in", split="train")) == wanted
    assert said(read(f"in/{case('train/dr1/fabc0/sx1.wav')}")) == wanted


STM = """;; A comment
Talk 1 inter_segment_gap 0 0.5 <o,,unknown> ignore_time_segment_in_scoring
Talk 1 Ann 0.5 1.25 <o,f0,female> <sil> the(2) {NOISE} end (Talk-0.5-1.25-F0_F-S1)
Talk 1 Ann 1.25 2 <NA> <unk> more
Talk 1 Ann two
"""


def test_tedlium_with_its_training_talks_behind_a_link():
    put({"in/data/sph/Talk.sph": audio_bytes(seconds=2), "in/data/stm/Talk.stm": STM})
    put({"in/legacy/dev/sph/Other.sph": 0, "in/legacy/dev/stm/Other.stm": "Other 1 Bo 0 0.4 hi"})
    os.makedirs("in/legacy/train")
    for name in ("sph", "stm"):
        os.symlink(f"../../data/{name}", f"in/legacy/train/{name}")
    assert_splits("in", "dev, train")
    corpus = read("in", split="train")
    assert said(corpus) == {
        "Talk-0000050-0000125": ("Ann", "the {NOISE} end"),
        "Talk-0000125-0000200": ("Ann", "<unk> more"),
    }
    assert list(spans(corpus).values()) == [("Talk", 0.5, 1.25), ("Talk", 1.25, 2)]
    [cause] = corpus.failed.values()
    assert "Talk.stm:5" in cause


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("name", "text", "form"), [("GigaSpeech", "text_tn", "{{{}}}"), ("WenetSpeech", "text", "{}")]
)
def test_the_subsets_of_long_recordings_are_splits(name, text, form, indent):
    def segment(number, *subsets):
        times = {"begin_time": number, "end_time": number + 0.5, "speaker": "N/A"}
        return {
            "sid": f"S{number}",
            text: "A <COMMA>",
            "subsets": [*map(form.format, subsets)],
        } | times

    segments = [segment(0, "XL", "S"), segment(1, "XL"), segment(2, "DEV")]
    audios = [{"aid": "POD", "path": "audio/a.opus", "segments": segments}] + [
        {"title": "x" * 999}
    ] * 1500
    put(
        {
            f"in/{name}.json": json.dumps(
                {"dataset": name, "audios": audios, "version": 1}, indent=indent
            )
        }
    )
    put({"in/audio/a.opus": b""})
    assert_splits("in", "DEV, S, XL")
    corpus = read(f"in/{name}.json", split="xl")
    assert spans(corpus) == {"S0": ("POD", 0, 0.5), "S1": ("POD", 1, 1.5)}
    assert said(read("in", split="S,DEV")) == {key: (key, "A <COMMA>") for key in ("S0", "S2")}
    assert (corpus.layout, corpus.splits, corpus.failed) == ("gigaspeech", ["DEV", "S", "XL"], {})


def test_a_json_document_is_parsed_as_it_is_read():
    put({"a.json": '{"audios": [{"aid": 1}, ' + "\n" * (3 << 20) + "oh no"})
    values = manifests.json_values("a.json", under="audios")
    assert next(values) == (None, {"aid": 1})
    with pytest.raises(InputError, match="not JSON: Expecting value in line 3145729"):
        next(values)


def test_common_voice():
    tables = {"train": "a", "test": "b", "validated": "abc", "invalidated": "d"}
    for name, clips in tables.items():
        rows = "".join(f"s\t{clip}.mp3\tx\n" for clip in clips)
        put(
            {
                f"in/{name}.tsv": "client_id\tpath\tsentence\n" + rows,
                f"in/clips/{clips[-1]}.mp3": b"",
            }
        )
    assert_splits("in", "invalidated, test, train, validated")
    for split, clips in (tables | {"all": "abc", "train,test": "ab"}).items():
        assert sorted(said(read("in", split=split))) == list(clips)
    with pytest.raises(OptionError, match=r"`split` names dev, but in has only invalidated, test"):
        read("in", split="dev")


def test_spontaneous_speech_has_its_splits_in_a_column():
    rows = ["client_id audio_id audio_file prompt transcription split", "c 1 a.mp3 Why? so train"]
    rows += ["c 2 b.mp3 How? thus test", "c 3 c.mp3 Who?  "]
    put({"in/ss-corpus-xx.tsv": "\n".join(rows).replace(" ", "\t"), "in/audios/a.mp3": b""})
    assert_splits("in", "test, train, unassigned")
    corpus = read("in", split="train")
    assert said(corpus) == {"1": ("c", "so")}
    assert corpus.utterances[0].entry == os.path.abspath("in/audios/a.mp3")


@pytest.mark.parametrize(
    "manifests",
    [
        {},
        {"metadata.csv": "file_name,text\ntrain/a.wav,x\ntest/b.wav,y\n"},
        {
            "train.csv": "path,text\ntrain/a.wav,x\n",
            "test_manifest.json": '{"wav": "test/b.wav", "txt": "y"}',
        },
        {"train/metadata.csv": "file_name\na.wav\n", "test/metadata.csv": "file_name\nb.wav\n"},
    ],
)
def test_a_hugging_face_folder_keeps_its_splits_apart(manifests):
    put({"train/a.wav": b"", "test/b.wav": b"", **manifests})
    assert_splits(".", "test, train")
    corpus = read(".", split="test")
    assert [(each.key, each.speaker) for each in corpus.utterances] == [("b", None)]


def test_speakers_are_not_taken_for_splits():
    put({f"in/{name}/a.wav": b"" for name in ("Dev", "Val", "test", "Ann")})
    assert len(read("in").utterances) == 4
    with pytest.raises(OptionError, match="has no splits"):
        read("in", split="test")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("train-00000-of-00002.parquet other-00000-of-00001-ab12.parquet", "train other"),
        ("clean/train.100/0000.parquet clean/test/0000.parquet", "train.100 test"),
        (
            "ls-train-clean-100-0007.tar ls-train-clean-360.tar.gz",
            "train-clean-100 train-clean-360",
        ),
        ("en_train_0.tar train-127.tar dev_part3.tgz x.tar", "train train dev unassigned"),
        ("shard-0.tar latest-1.tar", ""),
    ],
)
def test_a_shards_split_is_in_its_name_or_folder(paths, names):
    assert splits.of_files(paths.split(), os.getcwd()) == names.split()


def test_shards_of_several_splits_are_mixed_only_on_purpose():
    put({f"in/{name}-00.tar": tar_bytes({f"{name}.wav": b""}) for name in ("train", "dev")})
    put({"list": "in/train-00.tar\nin/dev-00.tar\n"})
    for given in ("in", "in/*.tar"):
        assert_splits(given, "dev, train")
        assert list(said(read(given, split="dev"))) == ["dev"]
    for given in ("list", "in/{train,dev}-00.tar"):
        assert list(said(read(given))) == ["train", "dev"]


def test_parquet_names_the_audio_beside_it():
    put({"in/audio/a.wav": b"", "in/audio/b.wav": b""})
    put_parquet("in/data.parquet", [{"file_name": "audio/a.wav", "text": "x"}])
    corpus = read("in")
    assert said(corpus) == {"a": ("a", "x")}
    assert "does not list (1)" in corpus.passed_over[0]


def test_parquet_that_is_something_else_does_not_hide_a_folder():
    put({"in/a.wav": b"", "in/a.txt": "x"})
    put_parquet("in/scores.parquet", [{"score": 1}])
    assert said(read("in")) == {"a": ("a", "x")}


def test_a_link_to_a_file_of_the_same_folder_does_not_double_it():
    put({"in/all/a.wav": b"", "in/best/b.wav": b""})
    os.symlink("../all/a.wav", "in/best/a.wav")
    assert list(said(read("in"))) == ["all-a", "best-b"]


def recording(channels=1, **more):
    put({"r.wav": audio_bytes(seconds=3, channels=channels)})
    source = {"type": "file", "channels": list(range(channels)), "source": os.path.abspath("r.wav")}
    return {"id": "r", "sources": [source], "sampling_rate": 16000, "duration": 3.0} | more


def supervision(start, duration, text, **more):
    times = {"start": start, "duration": duration, "channel": 0}
    return {"id": text, "recording_id": "r", "text": text, "speaker": "s"} | times | more


def test_lhotses_recordings_with_their_supervisions():
    for split, start in (("train", 1), ("test", 2)):
        put({f"in/x_recordings_{split}.jsonl": json_lines(recording())})
        put({f"in/x_supervisions_{split}.jsonl": json_lines(supervision(start, 1, split))})
    assert_splits("in", "test, train")
    for given in ("in", "in/x_recordings_train.jsonl", "in/x_supervisions_train.jsonl"):
        corpus = read(given, split="train")
        assert (said(corpus), spans(corpus)) == ({"train": ("s", "train")}, {"train": ("r", 1, 2)})


@pytest.mark.parametrize(
    ("other", "text"),
    [
        (supervision(-0.9, 1, "before"), "inside"),
        (supervision(2.5, 1, "after"), "inside"),
        (supervision(0, 1, "elsewhere", channel=1), "inside"),
        (supervision(1.5, 0.6, "nearly"), "inside nearly"),
        (supervision(1.5, 1, "half"), None),
    ],
)
def test_a_cut_has_only_the_words_that_lie_in_it(other, text):
    cut = {"id": "c", "start": 1, "duration": 2, "channel": 0, "recording": recording(2)}
    put({"m.jsonl": json_lines(cut | {"supervisions": [supervision(0.5, 1, "inside"), other]})})
    assert read("m.jsonl").utterances[0].text == text


def test_a_cut_has_the_channels_and_the_rate_that_it_names():
    change = {"name": "Resample", "kwargs": {"target_sampling_rate": 8000}}
    cut = {"id": "c", "start": 1, "duration": 1, "channel": [0, 2], "supervisions": []}
    put({"m.jsonl": json_lines(cut | {"recording": recording(3, transforms=[change])})})
    wanted = [
        fastfeat.resample(row, 16000, 8000)[8000:16000] for row in noise((48000, 3), 0).T[::2]
    ]
    fastfeat.extract("m.jsonl", "out", nj=1)
    for source in ("m.jsonl", "out"):
        [record] = fastfeat.read_records(source)
        assert record.audio.sample_rate == 8000
        assert np.array_equal(record.audio.samples, wanted)


@pytest.mark.oracle
def test_what_lhotse_itself_writes_gives_the_audio_that_it_loads():
    import lhotse

    put({"r.wav": audio_bytes(seconds=3, channels=3)})
    recordings = lhotse.RecordingSet.from_recordings([lhotse.Recording.from_file("r.wav")])
    both = lhotse.SupervisionSegment("s", "r", 0.5, 1, channel=[0, 2], text="x", speaker="ann")
    supervisions = lhotse.SupervisionSet.from_segments([both])
    recordings.to_file("recordings.jsonl.gz")
    supervisions.to_file("supervisions.jsonl.gz")
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
    [cut] = cuts.trim_to_supervisions(keep_overlapping=False)
    lhotse.CutSet.from_cuts([cut]).to_file("cuts.jsonl.gz")
    for name in ("recordings", "supervisions", "cuts"):
        [record] = fastfeat.read_records(f"{name}.jsonl.gz")
        assert (record.text, record.speaker) == ("x", "ann")
        assert np.array_equal(record.audio.samples, cut.load_audio() * 32768)
    changed = cut.perturb_speed(1.1).perturb_volume(0.5).resample(8000)
    lhotse.CutSet.from_cuts([changed]).to_file("changed.jsonl")
    [record] = fastfeat.read_records("changed.jsonl")
    assert record.audio.sample_rate == 8000
    for ours, theirs in zip(record.audio.samples, changed.load_audio(), strict=True):
        assert len(ours) == pytest.approx(len(theirs), abs=1)
        assert np.std(ours) == pytest.approx(np.std(theirs) * 32768, rel=0.1)


@pytest.mark.parametrize(
    "given", ["in", "in/tarred_audio_manifest.json", "in/audio__OP_0..1_CL_.tar"]
)
def test_nemos_tarred_sets(given):
    put({"in/audio_0.tar": tar_bytes({"_d_a.wav": b"", "filtered.wav": b""})})
    put({"in/audio_1.tar": tar_bytes({"_d_b.flac": b""})})
    rows = [
        {"audio_filepath": "_d_a.wav", "duration": 1, "text": "a", "shard_id": 0},
        {"audio_filepath": "_d_b.wav", "offset": 0, "duration": 1, "text": "b", "shard_id": 1},
        {"audio_filepath": "_d_b-sub1.wav", "offset": 1, "duration": 2, "text": "c", "shard_id": 1},
        {"audio_filepath": "gone.wav", "duration": 1, "text": "d", "shard_id": 1},
    ]
    put({"in/tarred_audio_manifest.json": json_lines(*rows)})
    corpus = read(given)
    assert [
        (each.key, each.text, each.segment and each.segment[:3]) for each in corpus.utterances
    ] == [
        ("_d_a", "a", None),
        ("_d_b", "b", (corpus.utterances[1].recording, 0, 1)),
        ("_d_b-sub1", "c", (corpus.utterances[1].recording, 1, 3)),
    ]
    [cause] = corpus.failed.values()
    assert "manifest.json:4: audio_1.tar holds no gone" in cause
    assert "no row names them (1)" in corpus.passed_over[0]


def test_yodas_has_a_line_for_each_member():
    put({"en000/audio/00000000.tar.gz": tar_bytes({"./v-1.wav": b""}, "w:gz")})
    put({"en000/text/00000000.txt": "v-1 hello there\n", "en000/duration/00000000.txt": "v-1 2.5"})
    for given in (".", "en000/audio/00000000.tar.gz"):
        assert said(read(given)) == {"v-1": ("v-1", "hello there")}


def test_yodas2_has_segments_of_whole_videos():
    put({"en000/audio/00000000.tar.gz": tar_bytes({"a-b.wav": audio_bytes(seconds=2)}, "w:gz")})
    video = {"audio_id": "a-b", "text": {"a-b-00000-00000050-00000150": "hello"}}
    put({"en000/text/00000000.json": json.dumps([video])})
    assert spans(read("en000")) == {"a-b-00000-00000050-00000150": ("a-b", 0.5, 1.5)}
    [record] = fastfeat.read_records("en000")
    assert record.text == "hello"
    assert np.array_equal(record.audio.samples, noise(32000, 0)[8000:24000])


def test_recordings_of_one_name_each_get_their_own_lines_of_stm():
    put({"in/a/x.wav": 0, "in/a/x.stm": "renamed 1 Al 0 0.4 hi"})
    put({"in/b/x.wav": 1, "in/b/x.stm": "x 1 Bo 0 0.4 bye\ny 1 Cy 0 0.3 elsewhere"})
    corpus = read("in")
    assert sorted(said(corpus).values()) == [("Al", "hi"), ("Bo", "bye")]
    [cause] = corpus.failed.values()
    assert "x.stm:2: It is of y" in cause


def test_gigaspeech_is_known_though_a_long_transcript_comes_before_the_segments():
    segment = {"sid": "S", "begin_time": 0, "end_time": 0.4, "text_tn": "HI"}
    audio = {"aid": "A", "path": "a.wav", "transcript": "hi " * 9000, "segments": [segment]}
    put({"a.wav": 0, "part.json": json.dumps({"audios": [audio]})})
    assert said(read("part.json")) == {"S": ("S", "HI")}


def test_a_lone_test_folder_of_hugging_faces_is_a_split():
    for name in ("data", "test"):
        put({f"in/{name}/a.wav": 0, f"in/{name}/metadata.csv": f"file_name,text\na.wav,{name}\n"})
    assert_splits("in", "test, unassigned")
    assert said(read("in", split="unassigned")) == {"a": ("a", "data")}


def test_a_column_of_subsets_holds_splits_if_they_are_named_so():
    put({"a.wav": 0, "b.wav": 1, "m.csv": "path,subset\na.wav,train\nb.wav,test\n"})
    assert_splits("m.csv", "test, train")
    put({"m.csv": "path,subset\na.wav,north\nb.wav,south\n"})
    assert len(read("m.csv").utterances) == 2


def test_the_json_in_a_tar_may_name_the_split():
    members = {"a.wav": 0, "a.json": '{"split": "train"}', "b.wav": 1, "b.json": '{"split": "dev"}'}
    put({"x.tar": tar_bytes(members)})
    assert_splits("x.tar", "dev, train")
    assert list(said(read("x.tar", split="dev"))) == ["b"]


@pytest.mark.parametrize(
    "form", [lambda row: [row], lambda row: {"a": row}], ids=["array", "by id"]
)
def test_a_folder_may_have_a_json_document_for_each_split(form):
    for name in ("train", "test"):
        rows = form({"wav": f"{name[1]}.wav", "words": name})
        put({f"in/{name[1]}.wav": 0, f"in/{name}.json": json.dumps(rows, indent=2)})
    assert_splits("in", "test, train")
    assert [each.text for each in read("in", split="test").utterances] == ["test"]
