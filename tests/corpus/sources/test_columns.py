"""A column is used rightly, or the input is refused."""

import csv
import json

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError, OptionError
from support import noise
from support.corpora import audio_bytes, json_lines, put, put_parquet, read, said, tar_bytes

pytestmark = pytest.mark.usefixtures("here")


def spans(corpus):
    return [each.segment and each.segment[1:] for each in corpus.utterances]


@pytest.mark.parametrize(
    "times",
    [
        {"begin_time": 1, "end_time": 2.5},
        {"start": 16000, "stop": 40000, "duration": 3},
        {"start": 1, "stop": 2.5},
        {"start_ms": 1000, "end_ms": 2500},
        {"Start (s)": 1, "End (s)": 2.5},
        {"start_sample": 16000, "end_sample": 40000},
        {"start": "00:00:01", "end": "0:02.5"},
        {"onset": 1, "offset": 2.5},
        {"end": 2.5, "duration": 1.5},
        {"start": 1, "duration_ms": 1500},
    ],
    ids=str,
)
def test_times_in_any_usual_form_pick_the_same_stretch(times):
    table = f"wav,{','.join(times)}\na.wav,{','.join(map(str, times.values()))}\n"
    put({"a.wav": audio_bytes(seconds=3), "m.csv": table})
    put({"m.jsonl": json_lines({"wav": "a.wav"} | times)})
    assert spans(read("m.csv")) == spans(read("m.jsonl")) == [(1, 2.5, None)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("wav,end_time\na.wav,2\n", "has end_time, but no start"),
        ("wav,start_frame,end_frame\na.wav,1,2\n", "in frames"),
        ("wav,start,end\na.wav,1,\n", "only one of its start and its end"),
        ("wav,start,end\na.wav,,2\n", "only one of its start and its end"),
    ],
)
def test_half_of_a_pair_is_refused(table, cause):
    put({"a.wav": audio_bytes(seconds=3), "m.csv": table})
    with pytest.raises(InputError, match=cause):
        read("m.csv")


def test_times_that_tell_where_a_clip_was_cut_from_pick_nothing():
    row = {"begin_time": 100.0, "end_time": 100.5}
    put({"a.wav": 0, "m.jsonl": json_lines(row | {"path": "a.wav"})})
    put_parquet("a.parquet", [row | {"audio": {"bytes": audio_bytes(), "path": "a.wav"}}])
    assert spans(read("m.jsonl")) == spans(read("a.parquet")) == [None]


def test_times_pick_parts_of_a_recording_that_parquet_holds():
    audio = {"bytes": audio_bytes(seconds=3), "path": "a.wav"}
    put_parquet("a.parquet", [{"audio": audio, "start": n, "end": n + 1} for n in range(2)])
    assert spans(read("a.parquet")) == [(0, 1, None), (1, 2, None)]


def test_a_channel_is_used_where_it_is_one():
    put({"a.wav": audio_bytes(channels=2), "mono.wav": 0})
    put({"m.csv": "path,channel\na.wav,1\na.wav,A\na.wav,BBC Four\nmono.wav,1\n"})
    records = list(fastfeat.read_records("m.csv"))
    assert [each.id for each in records] == ["a-ch1", "a-ch0", "a", "mono"]
    assert np.array_equal(records[0].audio.samples, noise((8000, 2), 0)[:, 1])


@pytest.mark.parametrize("nobody", ["N/A", "None", "null", "unknown", "<unk>", "-", "NaN", -1])
def test_words_for_nobody_are_no_speaker(nobody):
    put(
        {
            "m.json": json_lines(
                {"wav": "a.wav", "speaker": nobody}, {"wav": "b.wav", "speaker": "Nan"}
            )
        }
    )
    assert [each.speaker for each in read("m.json").utterances] == [None, "Nan"]


def test_names_that_give_one_id_stay_two_speakers():
    put({"m.csv": "path,speaker\na.wav,Ann B\nb.wav,Ann_B\n"})
    corpus = read("m.csv")
    assert [corpus.speaker_names[each.speaker] for each in corpus.utterances] == ["Ann B", "Ann_B"]


def test_nemos_other_keys_are_understood():
    row = {"audio_filename": "a.wav", "text_filepath": "t/a.txt", "label": "ann"}
    put({"in/m.json": json_lines(row), "in/t/a.txt": "one\ntwo\n"})
    corpus = read("in/m.json")
    assert said(corpus) == {"a": ("ann", "one two")}
    assert corpus.columns == {
        "audio": "audio_filename",
        "speaker": "label",
        "text_file": "text_filepath",
    }


def test_outside_nemo_a_label_is_a_class():
    put({"m.csv": "file_name,label,text\na.wav,angry,x\n", "a.wav": 0})
    [record] = fastfeat.read_records("m.csv")
    assert (record.speaker, record.columns) == ("a", {"label": "angry"})


def test_a_segments_id_outranks_its_recordings():
    put({"m.csv": "audio_id,segment_id,path\nPOD,POD_1,a.wav\n"})
    assert list(said(read("m.csv"))) == ["POD_1"]


@pytest.mark.parametrize("text", ["one\ntwo", "one\ttwo"])
@pytest.mark.parametrize("speaker", ["speaker", "client_id"])
def test_a_quoted_cell_of_a_tsv_is_whole(text, speaker):
    with open("m.tsv", "w", newline="") as file:
        rows = [("path", "text", speaker), ("a.wav", text, "s"), ("b.wav", "x", "t")]
        csv.writer(file, delimiter="\t").writerows(rows)
    assert said(read("m.tsv")) == {"a": ("s", "one two"), "b": ("t", "x")}


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_bare_comma_does_not_shift_a_row(padding):
    lines = ["path,text,speaker", "a.wav,one, two,", "b.wav,x,", "c.wav,y,s"]
    put({"m.csv": "".join(f"{line}{padding}\n" for line in lines)})
    corpus = read("m.csv")
    assert list(said(corpus)) == ["b", "c"]
    assert "fields, and the header 3" in corpus.failed["m.csv:2"]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_and_speechbrains_object_are_read(indent):
    rows = {"u": {"wav": "{data_root}/a.wav", "words": "x"}, "v": {"wav": "b.wav", "words": "y"}}
    put({"object.json": json.dumps(rows, indent=indent), "a.wav": 0})
    put({"array.json": "\ufeff" + json.dumps(list(rows.values()), indent=indent)})
    assert said(read("object.json")) == {"u": ("u", "x"), "v": ("v", "y")}
    assert [each.entry[-6:] for each in read("array.json").utterances] == ["/a.wav", "/b.wav"]


def test_a_cut_json_array_is_refused_whole():
    put({"m.json": json.dumps([{"wav": "a.wav"}] * 99, indent=1)[:-30]})
    with pytest.raises(InputError, match="cut short"):
        read("m.json")


@pytest.mark.parametrize("content", ["", "\ufeff\r\n", "[]", "path,text\n"])
def test_an_empty_manifest_is_called_so(content):
    put({"m.csv": content})
    with pytest.raises(InputError, match="lists no audio"):
        read("m.csv")


TEXTS = ["it was a dark night", "who goes there", "nobody at all, sir", "then pass"]


def put_list(line, texts=TEXTS, name="in/metadata.csv"):
    rows = zip(texts, ("ann", "ann", "bo", "bo"), strict=True)
    lines = [
        line.format(
            id=f"u{n}", who=who, n=n // 2, text=text, upper=text.upper(), s=1.5 + n, size=len(text)
        )
        for n, (text, who) in enumerate(rows)
    ]
    put({name: "\n".join(lines), **{f"in/wavs/u{n}.wav": b"" for n in range(4)}})


@pytest.mark.parametrize(
    ("line", "speakers"),
    [
        ("{id}|{who}|{text}", "ann ann bo bo"),
        ("{id}|{text}|{who}", "ann ann bo bo"),
        ("wavs/{id}.wav|{n}|{text}", "0 0 1 1"),
        ("{who}é|wavs/{id}.wav|{text}", "anné anné boé boé"),
        ("{id}|{text}|{n}", "0 0 1 1"),
        ("{id}|{who}|EN|{text}", "ann ann bo bo"),
        ("{id}|{upper}|{text}|{who}", "ann ann bo bo"),
        ("{id}.wav|{text}", "LJ LJ LJ LJ"),
        ("{id}|{text}|{s}", "LJ LJ LJ LJ"),
        ("{id}|{text}|{size}", "LJ LJ LJ LJ"),
        ("wavs/{id}.wav|{text}|", "LJ LJ LJ LJ"),
    ],
)
def test_the_fields_of_a_list_are_told_by_what_they_hold(line, speakers):
    put_list(line)
    assert list(said(read("in")).values()) == list(zip(speakers.split(), TEXTS, strict=True))


def test_a_list_whose_fields_cannot_be_told_is_refused_until_one_is_named():
    put_list("{id}|{who}|{text}", ["yes", "yes", "no", "no"])
    with pytest.raises(InputError, match=r"may be 2 or 3\. Give its number"):
        read("in")
    assert said(read("in", text_column="3"))["u3"] == ("bo", "no")
    with pytest.raises(OptionError, match="from 1 to 3"):
        read("in", text_column="text")


def test_records_pass_on_other_columns_and_still_unpack_as_four():
    row = {"text": "x", "language": "de", "score": 3.5}
    put({"a.wav": 0, "m.json": json_lines(row | {"wav": "a.wav"})})
    put_parquet("a.parquet", [row | {"audio": {"bytes": audio_bytes(), "path": "a.wav"}}])
    put({"a.tar": tar_bytes({"a.wav": 0, "a.json": json.dumps(row)})})
    for source in ("m.json", "a.parquet", "a.tar"):
        [record] = fastfeat.read_records(source)
        key, _, text, _ = record
        assert (key, text, record.columns) == ("a", "x", {"language": "de", "score": 3.5})


def test_records_come_from_a_list_of_paths_at_one_rate_and_in_mono():
    put({"s/a.wav": audio_bytes(channels=2), "t/b.wav": 1, "t/b.txt": "x", "s/a.lab": "w"})
    records = list(fastfeat.read_records(["s/a.wav", "t/b.wav"], sample_rate=8000, mono=True))
    assert [(each.id, each.text) for each in records] == [("s-a", "w"), ("t-b", "x")]
    for record, path in zip(records, ["s/a.wav", "t/b.wav"], strict=True):
        wanted = fastfeat.read_audio(path, sample_rate=8000, mono=True)
        assert np.array_equal(record.audio.samples, wanted.samples)
    assert fastfeat.extract(["s/a.wav", "t/b.wav"], "out", nj=1).done == 2


@pytest.mark.parametrize(
    "names", ["start_ts,end_ts", "tmin,tmax", "audio_start_sec,audio_end_sec", "t_start,t_end"]
)
def test_other_usual_names_of_times_are_known(names):
    put({"a.wav": audio_bytes(seconds=3), "m.csv": f"wav,{names}\na.wav,1,2.5\n"})
    assert spans(read("m.csv")) == [(1, 2.5, None)]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("wav|from|to|text\n", "among from, to"),
        ("wav|start|length|text\n", "among length"),
        ("", "fields 2 and 3 may be times"),
    ],
)
def test_sentences_with_times_that_are_not_understood_do_not_get_the_whole_file(header, cause):
    rows = "a.wav|0.5|1.0|good day\na.wav|1.5|2.0|see you soon\n"
    put({"a.wav": audio_bytes(seconds=3), "m.csv": header + rows})
    with pytest.raises(InputError, match=cause):
        read("m.csv")


def test_a_file_may_have_several_versions_of_its_text():
    put({"a.wav": 0, "m.csv": "wav,worker,text\na.wav,1,hello\na.wav,2,hullo\n"})
    row = {"audio_filepath": "a.wav", "duration": 0.5, "worker": 1, "score": 2}
    put({"m.jsonl": json_lines(row | {"text": "hello"}, row | {"text": "hullo"})})
    for name in ("m.csv", "m.jsonl"):
        assert [each.text for each in read(name).utterances] == ["hello", "hullo"]


def test_an_end_in_another_unit_does_not_pass_for_the_whole_file():
    put({"a.wav": audio_bytes(seconds=3), "m.csv": "wav,start,end\na.wav,0,1000\n"})
    with pytest.warns(fastfeat.FastfeatWarning, match="outside the recording"):
        assert not list(fastfeat.read_records("m.csv"))


def test_channels_that_count_from_one_are_refused():
    put({"a.wav": audio_bytes(channels=2), "m.csv": "wav,channel\na.wav,ch0\na.wav,Channel 1\n"})
    assert spans(read("m.csv")) == [(0, -1, 0), (0, -1, 1)]
    put({"m.csv": "wav,channel\na.wav,1\na.wav,2\n"})
    with pytest.raises(InputError, match="counts from 1"):
        read("m.csv")


@pytest.mark.parametrize("lengths", [("1.5s", "2 s"), ("0:01.5", "0:02.0")])
def test_a_length_with_its_unit_is_no_speaker(lengths):
    rows = "a.wav|good day|{}\nb.wav|see you|{}\n".format(*lengths)
    put({"a.wav": 0, "b.wav": 1, "list.txt": rows})
    assert said(read("list.txt")) == {"a": ("a", "good day"), "b": ("b", "see you")}


def test_numbers_that_may_be_speakers_are_not_pooled_as_one():
    put({"wavs/a.wav": 0, "wavs/b.wav": 1, "metadata.csv": "a|7|good day\nb|8|see you\n"})
    assert said(read(".")) == {"a": ("a", "good day"), "b": ("b", "see you")}
