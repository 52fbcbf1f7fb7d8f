"""Models that hold their dictionaries, and that huggingface_hub fetches from a server of ours."""

import hashlib
import http.server
import json
import os
import pickle
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

import pytest

import fastfeat
from fastfeat.align.models.acoustic_model import model_zip, read_acoustic_model
from fastfeat.align.models.hub import is_model_name
from support import cli
from support.mfa_models import DICTIONARY, labels, model_files, read_tiers, set_up

AUDIO = "corpus/m1/02.flac"
WORDS = DICTIONARY.replace("yen y eh n\nyen y ih n\n", "")


def repository(default="toy_us_mfa", **meta):
    """As MFA 3.4 lays a model out. The dialects differ in the vowel of `yen`."""
    acoustic = model_files(language="toy", dictionaries={"default": default}, **meta)
    return {
        **{f"acoustic/{name}": data for name, data in acoustic.items()},
        "dictionary/toy_uk_mfa.dict": f"{WORDS}yen y ih n\n".encode(),
        "dictionary/toy_us_mfa.dict": f"{WORDS}yen y eh n\n".encode(),
        "g2p/toy_us_mfa/model.fst": b"not needed",
    }


def write_folder(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)


@pytest.fixture(autouse=True)
def _inputs(here):
    set_up(here)
    write_folder("toy", repository())


def vowel(*arguments, **options):
    phones = fastfeat.Aligner(*arguments, **options)(AUDIO, "yen no").phones
    return next(each.label for each in phones if each.label in ("eh", "ih"))


def test_a_dialect_chooses_among_a_models_dictionaries():
    assert vowel("toy") == vowel("toy/acoustic") == "eh"
    for dialect in ("uk", "toy_uk", "toy_uk_mfa"):
        assert vowel("toy", dialect=dialect) == "ih"
    assert vowel("toy", "toy_uk_mfa") == "ih"
    for dialect in ("india", "toy"):
        with pytest.raises(fastfeat.OptionError, match="one of: toy_uk_mfa, toy_us_mfa"):
            vowel("toy", dialect=dialect)
    stored = pickle.loads(pickle.dumps(fastfeat.Aligner("toy", dialect="uk")))
    assert "ih" in [each.label for each in stored(AUDIO, "yen no").phones]


def test_a_zip_may_hold_its_dictionary():
    with pytest.raises(fastfeat.FileError, match="holds no dictionary"):
        fastfeat.align_corpus("corpus", "model.zip", "out")
    whole = model_zip(read_acoustic_model("model.zip"), "toy", DICTIONARY.encode())
    Path("whole.zip").write_bytes(whole)
    assert len(fastfeat.align_corpus("corpus", "whole.zip", "out", nj=1).aligned) == 4


def test_g2p_takes_a_model_for_its_dictionary():
    Path("new.txt").write_text("yen yens")
    guess = ["g2p", "--num-pronunciations=1", "new.txt"]
    for dialect in ("us", "uk"):
        wanted = cli(*guess, f"toy/dictionary/toy_{dialect}_mfa.dict").stdout
        assert cli(*guess, "toy", "--dialect", dialect).stdout == wanted
        assert (b"y ih n" in wanted) == (dialect == "uk")
    assert "holds no dictionary" in cli(*guess, "model.zip", status=1).stderr
    assert "--dialect chooses" in cli(*guess, "words.dict", "--dialect=uk", status=1).stderr


@pytest.mark.parametrize("path", ["toy", "gone.zip", "corpus/tri3", "./a", "a/b/c", Path("a")])
def test_a_path_is_never_sent_to_a_server(path):
    assert not is_model_name(path)


class Hub(http.server.BaseHTTPRequestHandler):
    """The part of Hugging Face's API that serves public models."""

    def _answer(self):
        path = urllib.parse.unquote(self.path.partition("?")[0])
        self.server.asked.append(path)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/", 4)
        action, revision, file = [*rest, None, None, None][:3]
        for (known, version), files in self.server.repositories.items():
            commit = hashlib.sha1(f"{known}{version}".encode()).hexdigest()
            if known == f"{owner}/{name}" and (revision or "main") in (version, commit):
                if action == "resolve":
                    return 200, files[file], commit
                digests = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
                tree = [
                    {"type": "file", "path": name, "size": len(files[name]), "oid": digest}
                    for name, digest in digests.items()
                ]
                info = {"id": known, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
                return 200, json.dumps(tree if action == "tree" else info).encode(), commit
        return 404, b"{}", ""

    def do_HEAD(self):
        status, body, commit = self._answer()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header(
            *(("X-Repo-Commit", commit) if commit else ("X-Error-Code", "RepoNotFound"))
        )
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        server.repositories = {
            ("MontrealCorpusTools/toy_mfa", "main"): repository(),
            ("ann/neural", "main"): {"README.md": b"", "meta.json": b"{}"},
            ("ann/mine", "v1.0"): repository("toy_uk_mfa"),
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(hub, *arguments):
    """The library reads its settings when it is imported, so this takes a process of its own."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith("HF_") and "proxy" not in k.lower()
    }
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": os.path.abspath("cache"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    command = [sys.executable, "-m", "fastfeat", *arguments]
    return subprocess.run(command, env=kept | settings, capture_output=True, text=True, timeout=120)


def test_a_name_is_fetched_once_and_then_works_offline(hub):
    done = run(hub, "align", AUDIO, "toy_mfa", "a.srt")
    assert done.returncode == 0, done.stderr
    assert "Fetching" in done.stderr
    assert "yen no" in Path("a.srt").read_text()
    assert not [path for path in hub.asked if path.endswith("model.fst")]
    hub.shutdown()
    hub.server_close()
    assert run(hub, "align", AUDIO, "toy_mfa", "a.TextGrid").returncode == 0
    assert labels(read_tiers("a.TextGrid")["phones"]) == "y eh n n ow"


def test_a_name_may_have_an_owner_and_a_version(hub):
    assert run(hub, "align", AUDIO, "ann/mine@v1.0", "a.TextGrid").returncode == 0
    assert labels(read_tiers("a.TextGrid")["phones"]) == "y ih n n ow"
    done = run(hub, "align", AUDIO, "toy_mfo", "b.TextGrid")
    assert "MontrealCorpusTools/toy_mfo could not be fetched" in done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "ann/neural on Hugging Face is no" in run(hub, "g2p", "words.dict", "ann/neural").stderr
