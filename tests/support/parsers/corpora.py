import io
import tarfile
import tempfile
from pathlib import Path

import fastfeat
from fastfeat.corpus.sinks.lists import tables_of
from fastfeat.corpus.sources import read_corpus, tar_format
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir.layout import speaker_order_faults
from fastfeat.io.packed import Forward
from support.corpora import audio_bytes, json_lines, tar_bytes


def tar(data):
    list(tar_format.members(Forward(io.BytesIO(data), len(data), is_plain=True)))


def manifest(data):
    """Listing runs no command and decodes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "manifest")
        path.write_bytes(data)
        corpus = read_corpus(path, SourceOptions())
    utt2spk = tables_of(corpus)["utt2spk"]
    assert len(utt2spk) == len(corpus.utterances)
    assert not speaker_order_faults(utt2spk)


def stm(data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.stm").write_bytes(data)
        Path(folder, "a.wav").write_bytes(audio_bytes(seconds=0.01))
        read_corpus(folder, SourceOptions())


def data_dir(data):
    with tempfile.TemporaryDirectory() as folder:
        names = ("utt2spk", "text", "wav.scp", "segments")
        for name, content in zip(names, data.split(b"=="), strict=False):
            Path(folder, name).write_bytes(content)
        fastfeat.fix_data_dir(folder)


_RECORDING = {"sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}], "duration": 9}
_CUT = {"id": "c", "start": 1, "duration": 2, "channel": 1, "recording": _RECORDING}
_MEMBERS = {"a.wav": b"RIFF", "a.txt": "hi", "é" * 60 + ".json": "{}"}

SEEDS = {
    tar: [tar_bytes(_MEMBERS, format=f)[:5120] for f in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)],
    manifest: [
        b'path,text,speaker,offset\na.wav,"x, ""y""\nz",Ann,1\nb.wav,y,Ann-Marie,0\n',
        b'client_id\tpath\tsentence\ns\ta.mp3\t"x\n',
        b"a a.wav\nb b.wav\n",
        b"a tail -c +513 'a b.tar' | head -c 9 | sox -t wav - -t wav - speed 0.9 vol 2 |\n",
        b"a.wav|ann|some words|1.5\nb.wav|ann|other words|2\n",
        b'[{"wav": "a.wav", "start_ms": 5, "end_ms": 900, "split": "dev"}]',
        b'{"audios": [{"path": "a.opus", "segments": [{"sid": "s", "begin_time": 1,'
        b' "end_time": 2}]}]}',
        json_lines({"audio_filepath": "a.wav", "offset": 1, "duration": 2, "text": "x"}).encode(),
        json_lines(_CUT | {"supervisions": [{"text": "x", "speaker": "s"}]}).encode(),
        tar_bytes(_MEMBERS)[:5120],
    ],
    stm: [b";; x\na 1 ann 0.5 1 <o,f0,male> the(2) <sil> end\n"],
    data_dir: [b"b s\na s\n==a x\nb\n==r a.wav\n==a r 0 1\nb r 1 2\n"],
}
