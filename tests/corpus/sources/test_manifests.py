"""Tables, JSON Lines and lists."""

import gzip
import os

import pytest

from fastfeat import InputError, OptionError
from support.corpora import audio_bytes, json_lines, put, read, said

pytestmark = pytest.mark.usefixtures("here")

MANIFESTS = {
    "a.tsv": 'client_id\tpath\tsentence_id\tsentence\ns\ta.wav\t9\t"Hi, é\nt\tb.wav\t8\tb\n',
    "a.csv": 'Speaker,File Name,Text\ns,a.wav,"""Hi, é"\nt,b.wav,b\n',
    "semicolons.csv": 'spk;wav;wrd\ns;a.wav;"""Hi,\né"\nt;b.wav;b\n',
    "nemo.json": json_lines(
        {"audio_filepath": "a.wav", "duration": 0.47, "text": '"Hi, é', "speaker": "s"},
        {"audio_filepath": "b.wav", "offset": 0, "duration": 0.5, "text": "b", "speaker": "t"},
    ),
    "data.list": json_lines(
        {"key": "a", "wav": "a.wav", "txt": '"Hi, é', "speaker": "s"},
        {"key": "b", "wav": "b.wav", "txt": "b", "speaker": "t"},
    ),
}
SAVED = {
    "as it is": str.encode,
    "on windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "with blank lines": lambda text: f"\n{text}\n \n".encode(),
    "gzipped": lambda text: gzip.compress(text[:-1].encode()),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", MANIFESTS)
def test_usual_columns_are_found(name, how):
    put({f"in/{name}": SAVED[how](MANIFESTS[name]), "in/clips/a.wav": 0, "in/b.wav": 1})
    corpus = read(f"in/{name}")
    assert said(corpus) == {"a": ("s", '"Hi, é'), "b": ("t", "b")}
    assert [os.path.relpath(each.entry) for each in corpus.utterances] == [
        "in/clips/a.wav",
        "in/b.wav",
    ]
    assert not any([*corpus.failed, *corpus.passed_over, *(u.segment for u in corpus.utterances)])


def test_flags_name_other_columns():
    put({"m.csv": "n,clip,who,said\n7,a.wav,s,x\n"})
    with pytest.raises(InputError, match="columns are n, clip, who, said: name one with"):
        read("m.csv")
    assert "`text_column`" in read("m.csv", audio_column="clip").passed_over[0]
    with pytest.raises(OptionError, match="`text_column` is sad"):
        read("m.csv", audio_column="clip", text_column="sad")
    named = read(
        "m.csv", audio_column="clip", text_column="said", speaker_column="who", id_column="n"
    )
    assert said(named) == {"7": ("s", "x")}


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("m.csv", 'x.wav,"never closed,', "quotes do not pair up"),
        ("m.csv", "x.wav,a, b,1", "4 fields, and the header 3"),
        ("m.csv", 'x.wav,a,"1,5"', "Write decimals with a point"),
        ("m.csv", "touch ran |,a,0", "cannot hold the file name"),
        ("m.json", '{"wav": "x.wav", ', "not JSON"),
        ("m.json", "[" * 100_000, "not JSON"),
        ("m.json", '{"text": "x"}', "names no audio"),
        ("m.json", '{"wav": "x.wav", "text": "\\ud83d"}', "half of a Unicode"),
        ("m.json", '{"wav": "x.wav", "start": 2, "end": 1}', "not after its start"),
        ("m.scp", "x", "needs an id, and then"),
        ("m.scp", "a other.wav", "listed before"),
        ("m.txt", "gone/x.wav", "There is no file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_fails_alone_with_its_line(name, row, cause):
    before, after = {
        "m.csv": ("path,text,offset\na.wav,a,0", 'b.wav,"b",0'),
        "m.json": ('\n{"wav": "a.wav"}', '{"wav": "b.wav"}'),
        "m.scp": ("\na a.wav", "b flac -cds b.flac |"),
        "m.txt": ("\na.wav", "b.wav"),
    }[name]
    put({name: f"{before}\n{row}\n{after}\n", "a.wav": b"", "b.wav": b""})
    corpus = read(name)
    assert list(said(corpus)) == ["a", "b"]
    [message] = corpus.failed.values()
    assert message.startswith(f"{name}:3: ")
    assert cause in message


def test_a_cut_manifest_says_so():
    rows = json_lines(*({"wav": f"/{number}.wav"} for number in range(5000)))
    put({"m.gz": gzip.compress(rows.encode())[:-500]})
    with pytest.raises(InputError, match="is cut or damaged"):
        read("m.gz")


def test_times_pick_parts_of_a_recording():
    rows = [{"duration": 1}, {"offset": 1, "duration": 0.5}, {"offset": 2.5}]
    put({"m.json": json_lines(*({"audio_filepath": "a.wav"} | row for row in rows))})
    put({"a.wav": audio_bytes(seconds=3)})
    assert {each.key: each.segment[:3] for each in read("m.json").utterances} == {
        "a-00000000": ("a", 0, 1),
        "a-00001000": ("a", 1, 1.5),
        "a-00002500": ("a", 2.5, -1),
    }


def test_files_with_one_name_stay_apart():
    put({"m.json": json_lines(*({"wav": f"/{at}/a.wav", "offset": 1} for at in "xy"))})
    corpus = read("m.json")
    assert [(each.key, each.recording) for each in corpus.utterances] == [
        ("a-00001000", "a"),
        ("a-00001000-2", "a-2"),
    ]
    assert "got a number (1)" in corpus.passed_over[0]


def test_lhotse_recordings_and_cuts():
    source = {"type": "file", "channels": [2, 3], "source": "/r.wav"}
    recording = {"id": "r", "sources": [source], "sampling_rate": 8000, "duration": 9.0}
    words = [{"start": 1, "text": "b", "speaker": "s"}, {"start": 0, "text": "a", "speaker": "s"}]
    cut = {"id": "c", "start": 1, "duration": 2, "channel": 3, "supervisions": words}
    faster = recording | {"transforms": [{"name": "Tempo"}]}
    put({"m.jsonl": json_lines(recording, cut | {"recording": recording}, faster)})
    corpus = read("m.jsonl")
    assert said(corpus) == {"r": ("r", None), "s-c": ("s", "a b")}
    assert [each.segment and each.segment[1:] for each in corpus.utterances] == [None, (1, 3, 1)]
    assert "lhotse's Tempo" in corpus.failed["m.jsonl:3"]


def test_a_list_of_paths_is_named_as_its_folder_would_be():
    put({"in/s/a b.wav": b"", "in/s/a b.txt": "x", "in/t/c.wav": b"", "in/t/unlisted.wav": b""})
    put({"in/list": "s/a b.wav\nin/t/c.wav\n"})
    assert said(read("in/list")) == {"s-a_b": ("s", "x"), "t-c": ("t", None)}


def test_a_rounded_duration_in_a_table_cuts_nothing_off():
    put({"a.wav": audio_bytes(seconds=1.4), "m.csv": "path,duration\na.wav,1\n"})
    put({"parts.csv": "path,start,duration\na.wav,0,1\n"})
    assert [(each.key, each.segment) for each in read("m.csv").utterances] == [("a", None)]
    assert read("parts.csv").utterances[0].segment.end == 1


def test_rows_that_a_duration_alone_shortens_are_counted():
    rows = [{"duration": 1.4}, {"duration": 1}, {"offset": 0, "duration": 0.5}]
    put(
        {"m.json": json_lines(*({"audio_filepath": "a.wav", "id": str(row)} | row for row in rows))}
    )
    put({"other.json": json_lines({"wav": "a.wav", "duration": 1})})
    put({"a.wav": audio_bytes(seconds=1.4)})
    [remark] = read("m.json").passed_over
    assert "less than their file's (1): m.json:2." in remark
    assert read("other.json").utterances[0].segment is None


def test_lhotses_supervisions_need_their_recordings():
    put({"m.jsonl": json_lines({"id": "a", "recording_id": "r", "start": 0, "duration": 1})})
    with pytest.raises(InputError, match="supervisions, which name no audio"):
        read("m.jsonl")


def test_a_cut_of_a_recordings_start_with_two_speakers():
    recording = {"sources": [{"type": "file", "channels": [0], "source": "/r.wav"}], "duration": 9}
    words = [{"text": "a", "speaker": "s"}, {"text": "b", "speaker": "t"}]
    cut = {"id": "c", "start": 0, "duration": 2, "channel": 0, "supervisions": words}
    put({"m.jsonl": json_lines(cut | {"recording": recording})})
    [utterance] = read("m.jsonl").utterances
    assert (utterance.speaker_or_key, utterance.segment[1:]) == ("c", (0, 2, None))


def test_tables_joined_with_cat_repeat_their_header():
    put({"m.tsv": "path\ttext\na.wav\tx\n\ufeffpath\ttext\nb.wav\ty\n"})
    assert said(read("m.tsv")) == {"a": ("a", "x"), "b": ("b", "y")}


@pytest.mark.parametrize("above", ["sep=;\n", "My corpus, 2024;;\n;;\n", "# Exported\n\n"])
def test_lines_above_the_header_are_skipped(above):
    put({"m.csv": f"{above}path;text\na.wav;x, y\n"})
    corpus = read("m.csv")
    assert said(corpus) == {"a": ("a", "x, y")}
    assert corpus.utterances[0].place == f"m.csv:{above.count(chr(10)) + 2}"


def test_a_row_that_says_a_columns_name_is_no_header():
    put({"m.csv": "clip,said\na.wav,x\nb.wav,file\nc.wav,y\n"})
    with pytest.raises(InputError, match="columns are clip, said"):
        read("m.csv")


@pytest.mark.parametrize(
    ("speaker", "second", "texts"),
    [
        ("spk", '"yes, do"', ['say "no"', "yes, do"]),
        ("spk", 'a "bare" one', ['"say ""no"""', 'a "bare" one']),
        ("client_id", "yes", ['"say ""no"""', "yes"]),
    ],
)
def test_a_tsv_is_unquoted_only_if_a_spreadsheet_quoted_it(speaker, second, texts):
    put({"m.tsv": f'{speaker}\tpath\ttext\ns\ta.wav\t"say ""no"""\ns\tb.wav\t{second}\n'})
    assert [each.text for each in read("m.tsv").utterances] == texts


def test_a_stray_quote_does_not_swallow_the_rows_below():
    put({"m.csv": 'path,text\na.wav,"open\nb.wav,y\nc.wav,shut"\n'})
    corpus = read("m.csv")
    assert said(corpus) == {"b": ("b", "y"), "c": ("c", 'shut"')}
    assert "open until line 4" in corpus.failed["m.csv:2"]


def test_decimal_commas_go_with_semicolons():
    put({"m.csv": "path;start;end;text\na.wav;0,5;1,25;1,5\n"})
    [utterance] = read("m.csv").utterances
    assert (utterance.segment[1:3], utterance.text) == ((0.5, 1.25), "1,5")


def test_relative_paths_from_windows_are_found():
    put({"in/m.csv": "path\n.\\wavs\\a.wav\n", "in/wavs/a.wav": b""})
    assert [each[:2] for each in read("in/m.csv").utterances] == [
        ("a", os.path.abspath("in/wavs/a.wav"))
    ]


def test_nan_is_an_empty_cell():
    put({"m.json": '{"wav": "a.wav", "text": NaN, "speaker": NaN}\n'})
    assert said(read("m.json")) == {"a": ("a", None)}


def test_a_csv_of_nothing_but_paths_is_a_list():
    put({"m.csv": "a.wav\r\nb.wav\r\n", "a.wav": b"", "b.wav": b""})
    assert list(said(read("m.csv"))) == ["a", "b"]


@pytest.mark.parametrize(("listed", "stored"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_a_file_is_found_however_its_accents_are_stored(listed, stored):
    put({"m.csv": f"path\n{listed}.wav\n", f"{stored}.wav": b""})
    assert os.path.isfile(read("m.csv").utterances[0].entry)


def test_a_part_stays_one_where_the_header_tells_of_less_audio():
    links = [audio_bytes(seed, seconds=1, format="OGG") for seed in range(2)]
    put({"a.ogg": b"".join(links), "m.csv": "path,start,end\na.ogg,0,1.5\na.ogg,0,2\n"})
    assert [each.segment and each.segment.end for each in read("m.csv").utterances] == [1.5, None]
