import pytest

import fastfeat
from fastfeat import FileError, read_audio
from fastfeat.io.audio.known_commands import known_command
from support.audio_files import MONO, STEREO, assert_samples, encoded
from support.shorten_encoder import encode_shorten


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("flac -c -d -s a.flac |", ("a.flac", None, "flac")),
        ("/opt/bin/flac -cds /data/é.flac|", ("/data/é.flac", None, "flac")),
        ("flac --decode\t--stdout 'my $1.flac' --silent |", ("my $1.flac", None, "flac")),
        ("../tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 a.sph |", ("a.sph", 1, "sphere")),
        ('sph2pipe -c1 -f rif "a b.WV1" |', ("a b.WV1", 0, "sphere")),
        ("sph2pipe -f wav a.sph |", ("a.sph", None, "sphere")),
    ],
)
def test_lines_that_only_decode_a_file(line, wanted):
    assert known_command(line)[:3] == wanted


@pytest.mark.parametrize(
    "line",
    [
        "flac -c -d -s a.flac",
        "flac -c -s a.wav |",
        "flac -d -s a.flac |",
        "flac -cds a.flac b.flac |",
        "flac -cds --skip=100 a.flac |",
        "flac -cdsF a.flac |",
        "flac -cds - |",
        "flac -cds $DATA/a.flac |",
        'flac -cds "$DATA/a.flac" |',
        "flac -cds ~/a.flac |",
        "flac -cds a*.flac |",
        "flac -cds <a.flac |",
        "flac -cds a.flac;true |",
        "flac -cds a.flac | sox - -r 8000 -t wav - |",
        "A=/bin/flac -cds a.flac |",
        "myflac -cds a.flac |",
        "sph2pipe -f wav -u a.sph |",
        "sph2pipe -f wav -t 1:2 a.sph |",
        "sph2pipe -f raw a.sph |",
        "sph2pipe -f wav -c 3 a.sph |",
        "sph2pipe -f wav a.sph out.wav |",
        "sox -t wav a.wav -t wav - reverse |",
        "sox -t wav a.wav -t wav - speed 1e-9 |",
        "sox -t wav - -t wav - speed 0.9 |",
        "cat a.wav | sox -t wav - -t wav - speed 0.9 |",
        "tail -c 513 a.tar | head -c 9 |",
        "sh -dc a.tgz | tail -c +513 | head -c 9 |",
        "fastfeat wav-copy --print-args=false -- 'touch ran |' - |",
    ],
)
def test_every_other_line_is_for_the_shell(line):
    assert known_command(line) is None


LINES = {
    "/none/flac -c -d -s a.flac |": STEREO,
    "/none/sph2pipe -f wav -p a.sph |": STEREO,
    "/none/sph2pipe -f wav -p -c 2 a.sph |": STEREO[1],
    "/none/sph2pipe -f wav -p -c 2 mono.sph |": MONO,
}


@pytest.fixture
def files(here):
    (here / "a.flac").write_bytes(encoded(STEREO, "FLAC"))
    (here / "a.sph").write_bytes(encode_shorten(STEREO))
    (here / "mono.sph").write_bytes(encoded(MONO, "NIST"))
    (here / "wav.scp").write_text("".join(f"u{n} {line}\n" for n, line in enumerate(LINES)))


@pytest.mark.usefixtures("files")
def test_the_programs_need_not_be_installed():
    for line, wanted in LINES.items():
        assert_samples(read_audio(line), wanted)
    with pytest.raises(FileError, match=r"gone\.flac \|: No such file"):
        read_audio("flac -cds gone.flac |")


@pytest.mark.usefixtures("files")
def test_nor_for_a_table():
    for (_, audio), wanted in zip(fastfeat.read_table("scp:wav.scp"), LINES.values(), strict=True):
        assert_samples(audio, wanted)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("line", LINES)
def test_they_need_no_permission(monkeypatch, line):
    monkeypatch.setenv("FASTFEAT_NO_PIPES", "1")
    assert_samples(read_audio(line, allow_pipes=False), LINES[line])
