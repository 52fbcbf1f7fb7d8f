"""The hook's machinery, on stand-in libraries whose functions only say that they were called."""

import multiprocessing
import os
import py_compile
import re
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fastfeat.compat._hook.dispatch import random_state_kept

PSF = """
from . import sigproc

def logfbank(signal, samplerate=16000, winlen=0.025, winstep=0.01, nfilt=26, nfft=512,
             lowfreq=0, highfreq=None, preemph=0.97):
    "The stand-in's own words."
    return "original" if nfilt else get_filterbanks()

def get_filterbanks(nfilt=20, nfft=512, samplerate=16000, lowfreq=0, highfreq=None):
    return sigproc.UNIT * FILTERS

FILTERS = "original filters"

def delta(feat, N, order=1):
    return "original"
"""
TRANSFORMERS = """
import numpy as np

def spectrogram(waveform, window, frame_length, hop_length, fft_length=None, power=1.0,
                center=True, pad_mode="reflect", onesided=True, dither=0.0, preemphasis=None,
                mel_filters=None, mel_floor=1e-10, log_mel=None, reference=1.0, min_value=1e-10,
                db_range=None, remove_dc_offset=False, dtype=np.float32):
    return "original"
"""
EXTRACTORS = """
class SequenceFeatureExtractor: ...

class NovelFeatureExtractor(SequenceFeatureExtractor):
    def __call__(self):
        return "novel"

class UsualFeatureExtractor(SequenceFeatureExtractor):
    def __call__(self):
        import numpy as np
        from transformers.audio_utils import spectrogram
        return spectrogram(np.ones(900), np.ones(400), 400, 160)
"""
KNF = """
class FbankOptions:
    def __init__(self, **values):
        self.values = {"frame_opts": {"dither": 0.0}} | values
    def as_dict(self):
        return self.values

class OnlineFbank:
    dim = "original"
    def __init__(self, opts): ...
"""
LIBRARIES = {
    "python_speech_features/__init__.py": "from .base import *",
    "python_speech_features/base.py": PSF,
    "python_speech_features/sigproc.py": "UNIT = 1",
    "transformers/__init__.py": "__version__ = '5.27.1'",
    "transformers/audio_utils.py": TRANSFORMERS,
    "transformers/models/novel/feature_extraction_novel.py": EXTRACTORS,
    "kaldi_native_fbank/__init__.py": KNF,
    "checks.py": """
def ours():
    from python_speech_features import logfbank
    return not isinstance(logfbank([1.0] * 800), str)

def patched(**keywords):
    import numpy as np
    from transformers.audio_utils import spectrogram
    return not isinstance(spectrogram(np.ones(900), np.ones(400), 400, 160, **keywords), str)
""",
}
HOOK = ["-m", "fastfeat.compat"]


@pytest.fixture
def python(here):
    def run(program, *words, status=0, files=None, stdin=""):
        for name, text in (LIBRARIES | {"main.py": program} | (files or {})).items():
            (here / name).parent.mkdir(parents=True, exist_ok=True)
            (here / name).write_text(textwrap.dedent(text), "utf-8")
        command = [sys.executable, *(words or ["main.py"])]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=100)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_every_reference_is_covered_until_the_hook_is_undone(python):
    python("""
        import functools, importlib, inspect, pickle, sys
        import python_speech_features.base as base
        from python_speech_features import logfbank
        from fastfeat import compat

        held = [logfbank, functools.partial(logfbank), pickle.loads(pickle.dumps(logfbank))]
        kinds = lambda: {type(each([1.0] * 800)).__name__ for each in held}
        views = inspect.signature, inspect.getfullargspec, inspect.getsource, inspect.getdoc
        looks = lambda: [view(logfbank) for view in views]
        before, finders = looks(), list(sys.meta_path)
        with compat.install():
            assert (kinds(), looks()) == ({"ndarray"}, before)
            with compat.install():
                pass
            assert kinds() == {"ndarray"}
            assert importlib.reload(base).logfbank([1.0] * 800).shape == (4, 26)
            assert type(base.__loader__).__name__ == "SourceFileLoader"
        assert (kinds(), base.logfbank([]), sys.meta_path) == ({"str"}, "original", finders)
        compat.install(), compat.install()
        assert kinds() == {"str"} and base.logfbank([1.0] * 800).shape == (4, 26)
        compat.uninstall()
        assert base.logfbank([1.0] * 800) == "original"
    """)


def test_a_programs_decorators_stay_and_its_replacements_are_left_alone(python):
    python("""
        import functools, inspect
        from python_speech_features import base
        from fastfeat import compat

        inner = base.logfbank
        base.logfbank = functools.wraps(inner)(lambda signal: [inner(signal)])
        FILTERS, sigproc = base.FILTERS, base.sigproc
        exec(inspect.getsource(base.get_filterbanks))
        base.get_filterbanks = get_filterbanks
        compat.install()
        assert base.logfbank([1.0] * 800)[0].shape == (4, 26)
        assert base.get_filterbanks() == "original filters"
    """)


def test_a_replaced_helper_or_constant_sends_calls_to_the_original(python):
    program = """
        from unittest import mock
        from checks import ours
        from python_speech_features import base

        for name, wanted in (("get_filterbanks", False), ("FILTERS", False), ("delta", True)):
            with mock.patch.object(base, name):
                assert ours() == wanted
            assert ours()
        base.sigproc.UNIT = 2
        assert not ours()
    """
    assert "has replaced `FILTERS`" in python(program, *HOOK, "--report", "main.py").stderr


def test_a_method_that_a_program_overrides_sends_calls_to_the_original(python):
    library = """
        class FeatureExtractor:
            n_fft, hop_length = 4, 2
            def stft(self):
                return "original"
            def describe(self): ...
            def __call__(self, waveform, padding=160, chunk_length=None):
                return self.n_fft and self.stft()
    """
    files = {
        "faster_whisper/__init__.py": "__version__ = '1.2.1'",
        "faster_whisper/feature_extractor.py": library,
    }
    program = """
        import numpy as np
        from faster_whisper.feature_extractor import FeatureExtractor

        class Harmless(FeatureExtractor):
            n_fft, mel_filters = 8, np.ones((2, 5))
            def describe(self): ...

        class Changed(Harmless):
            def stft(self):
                return "the subclass's"

        extractor, ones = Harmless(), np.ones(80)
        assert extractor(ones).shape == (2, 120)
        assert Changed()(ones) == "the subclass's"
        extractor.stft = lambda: "the object's"
        assert extractor(ones) == "the object's"
    """
    report = python(program, *HOOK, "--report", "main.py", files=files).stderr
    assert "2 declined: The program has replaced `stft`" in report


def test_arrays_that_an_original_treats_in_its_own_way_go_to_it(python):
    program = """
        import numpy as np
        from python_speech_features import logfbank

        ones, whole = np.ones(800), np.ones(800, np.int16)
        for signal in (np.ma.array(ones), ones.astype(np.float16), ones[None]):
            assert logfbank(signal) == logfbank(signal=signal) == "original"
        assert logfbank(whole, preemph=1) == "original"
        for signal in (ones[:, None], ones.view(np.memmap), whole):
            assert logfbank(signal).shape == logfbank(signal, preemph=0).shape == (4, 26)
    """
    python(program, *HOOK, "main.py")


def test_it_imports_nothing_heavy(python):
    loaded = python("import sys; print(*sys.modules)", *HOOK, "main.py").stdout.split()
    heavy = {"numpy", "inspect", "multiprocessing", "fastfeat._core", "python_speech_features"}
    assert not heavy & set(loaded)


def test_declined_calls_go_to_the_original_and_into_the_report(python):
    program = """
        import checks, python_speech_features as psf
        from transformers.models.novel import feature_extraction_novel as models
        assert checks.ours() and checks.ours()
        assert psf.logfbank([1j] * 800) == "original"
        assert psf.logfbank([1.0], nfilt=0) == "original filters"
        assert psf.logfbank([1.0] * 400 + [1e-30] * 400) == "original"
        assert psf.delta([[1.0]], 2) == "original"
        assert checks.patched() and not checks.patched(dither=0.1)
        assert models.NovelFeatureExtractor()() == "novel"
        models.UsualFeatureExtractor()()
        try:
            psf.logfbank()
        except TypeError as error:
            assert error.__context__ is None
            raise SystemExit(7)
    """
    report = " ".join(python(program, *HOOK, "--report", "main.py", status=7).stderr.split())
    for line in (
        "python_speech_features.base.logfbank 2 ran on fastfeat",
        "1 declined: `signal` must hold real numbers",
        "python_speech_features.base.delta 1 declined: its signature in this version",
        "python_speech_features.base.ssc 1 left alone: it is missing",
        "transformers.NovelFeatureExtractor 1 left alone",
    ):
        assert line in report
    assert "Usual" not in report
    assert not python(program, *HOOK, "main.py", status=7).stderr


@pytest.mark.parametrize(("gain", "ran"), [(1, 2), (1.01, 0)])
def test_an_untested_version_must_agree_once(python, gain, ran):
    library = f"""
        def pad_or_trim(array, length=3000, *, axis=-1):
            return array[:length] * {gain}
    """
    files = {"faster_whisper/__init__.py": "__version__ = '99'", "faster_whisper/audio.py": library}
    program = f"""
        import numpy as np
        from faster_whisper.audio import pad_or_trim
        assert [pad_or_trim(np.ones(9), 1)[0] for _ in range(3)] == [{gain}] * 3
    """
    report = python(program, *HOOK, "--report", "main.py", files=files).stderr
    assert ("2 ran on fastfeat" in report, "2 declined: its results" in report) == (
        ran > 0,
        not ran,
    )


def test_a_call_that_is_compared_draws_its_noise_once():
    np.random.seed(0)
    with random_state_kept():
        first = np.random.rand()
    assert np.random.rand() == first


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_workers_are_covered_and_counted(python, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip("This system cannot start workers that way.")
    program = f"""
        import multiprocessing
        from checks import ours
        from python_speech_features import logfbank

        def work():
            return ours()

        if __name__ == "__main__":
            assert ours()
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                assert pool.apply(work) and pool.apply(work)
            assert ours()
    """
    assert " 4 ran on fastfeat" in python(program, *HOOK, "--report", "main.py").stderr


FORK_DURING_A_FIRST_CALL = """
import os, signal, sys, threading, time
from checks import ours
from fastfeat.compat._hook import dispatch

class SlowImport:
    def find_spec(self, name, path=None, target=None):
        if name == "fastfeat.compat._stft":
            spec = sys.meta_path[-1].find_spec(name, path)
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (begun.set(), pause(), run(module))
            return spec

begun, forked = threading.Event(), threading.Event()
if sys.argv[1] == "stuck":
    dispatch._MOST_SECONDS_BEFORE_A_FORK, pause = 0.05, forked.wait
else:
    dispatch._MOST_SECONDS_BEFORE_A_FORK, pause = 60, lambda: time.sleep(0.3)
import importlib.machinery
sys.meta_path = [SlowImport(), *sys.meta_path, importlib.machinery.PathFinder]
thread = threading.Thread(target=ours)
thread.start()
begun.wait()
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(10 + ours())
forked.set()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), ours())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.parametrize(("thread", "status"), [("slow", "11"), ("stuck", "10")])
def test_a_child_forked_during_another_threads_first_call_goes_on(python, thread, status):
    """On fastfeat if that call could be waited for, and else on the original."""
    done = python(FORK_DURING_A_FIRST_CALL, *HOOK, "main.py", thread)
    assert done.stdout.split() == [status, "True"]


def test_the_report_gives_each_functions_time(python):
    library = PSF.replace('return "original" if', 'return __import__("time").sleep(0.1) if')
    program = """
        from python_speech_features import logfbank
        logfbank([1.0] * 800), logfbank([1j]), logfbank([1j])
    """
    files = {"python_speech_features/base.py": library}
    report = python(program, *HOOK, "--report", "main.py", files=files).stderr
    assert re.search(r"1 ran on fastfeat \([\d.]+ m?s\)", report)
    number, unit = re.search(r"2 declined: .* \(([\d.]+) (m?s)\)", report).groups()
    assert unit == "s" or float(number) >= 200


def test_the_workers_of_multiprocess_are_covered(python):
    program = """
        import pickle, subprocess, sys
        from multiprocess.spawn import get_preparation_data

        worker = "import pickle, sys, checks; pickle.load(sys.stdin.buffer); assert checks.ours()"
        record = pickle.dumps(get_preparation_data("worker"))
        subprocess.run([sys.executable, "-c", worker], input=record, check=True)
    """
    spawn = "def get_preparation_data(name): return {'name': name}"
    files = {"multiprocess/__init__.py": "", "multiprocess/spawn.py": spawn}
    python(program, *HOOK, "main.py", files=files)


def test_a_worker_spawned_after_the_undoing_is_left_alone(python):
    python("""
        import multiprocessing.spawn
        from checks import ours
        from fastfeat import compat

        if __name__ == "__main__":
            compat.install().undo()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert not pool.apply(ours)
    """)


def test_a_class_is_replaced_under_each_of_its_names(python):
    python("""
        import contextlib
        import kaldi_native_fbank as knf
        from kaldi_native_fbank import FbankOptions, OnlineFbank
        from fastfeat import compat

        with compat.install():
            online = OnlineFbank(FbankOptions())
            assert online.dim == knf.OnlineFbank(FbankOptions()).dim == 23
            assert isinstance(online, knf.OnlineFbank) and type(online).__name__ == "OnlineFbank"
            for values in ({"frame_opts": {"dither": 1.0}}, {"novelty": 1}):
                declined = OnlineFbank(FbankOptions(**values))
                assert declined.dim == "original" and isinstance(declined, OnlineFbank)
            class Derived(OnlineFbank): ...
            assert Derived(FbankOptions()).dim == "original" and not isinstance(online, Derived)
        assert OnlineFbank(FbankOptions()).dim == "original"
        online.accept_waveform(16000, [1.0] * 400)
        online.accept_waveform(16000, map(float, range(400)))
        online.input_finished()
        online.accept_waveform(16000, [])
        assert online.num_frames_ready == 3
        online.pop(1)
        with contextlib.suppress(RuntimeError):
            online.get_frame(0)
        try:
            online.accept_waveform(16000, [float("nan")])
        except RuntimeError:
            raise SystemExit(0)
        raise SystemExit(1)
    """)


def test_an_inner_patch_leaves_the_outer_in_force(python):
    python("""
        from checks import ours, patched
        from fastfeat import compat
        from fastfeat.compat.transformers import patch, unpatch

        with patch():
            with patch():
                assert patched() and ours()
            assert patched() and not patched(power=None)
            patch(), unpatch()
            assert patched()
        assert not patched()
        patch(), patch(), unpatch()
        assert not patched()
        with compat.install():
            patch(), unpatch()
            assert patched() and ours()
    """)


SELF_PORTRAIT = """
import atexit, pickle, sys
class Late: ...
atexit.register(lambda: print(len(pickle.dumps(Late()))))
print(__name__, sys.argv, sys.path[0], __spec__ and __spec__.name, __package__)
print(globals().get("__file__"), sorted(set(globals()) - {"__annotations__"}))
sys.exit(3)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["tool/run.py"],
        ["-m", "tool.run"],
        ["-m", "tool"],
        ["-mtool"],
        ["--", "tool/run.py"],
        ["run.pyc"],
        ["-"],
        ["tool"],
        ["a.zip"],
        ["-c", SELF_PORTRAIT],
    ],
    ids=lambda words: " ".join(words)[:11],
)
def test_a_program_sees_what_python_would_show_it(python, words):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("__main__.py", SELF_PORTRAIT)
    Path("source.py").write_text(SELF_PORTRAIT, "utf-8")
    py_compile.compile("source.py", "run.pyc")
    files = {"tool/run.py": SELF_PORTRAIT, "tool/__main__.py": SELF_PORTRAIT}
    arguments = [*words, "--report", "-m", "two words"]
    plain, hooked = (
        python("", *start, *arguments, status=3, files=files, stdin=SELF_PORTRAIT)
        for start in ([], HOOK)
    )
    assert (hooked.stdout, hooked.stderr) == (plain.stdout, "")


OWN_HANDLER = """
import sys, traceback
sys.excepthook = lambda kind, error, frames: traceback.print_tb(frames)
1 / 0
"""


@pytest.mark.parametrize("program", ["def f(): 1 / 0\nf()", "x = (", OWN_HANDLER], ids=len)
def test_a_failure_reads_as_it_does_without_the_hook(python, program):
    plain, hooked = (python(program, *start, "main.py", status=1) for start in ([], HOOK))
    assert hooked.stderr == plain.stderr


@pytest.mark.parametrize(
    ("words", "message", "status"),
    [
        ([], "usage", 2),
        (["-u", "main.py"], "python -u -m fastfeat.compat", 2),
        (["no.py"], "Cannot open no.py", 2),
        (["-m", "no.such"], "module no.such", 1),
        (["-m", ".main"], "module .main", 1),
        (["-m", "sys"], "module sys", 1),
    ],
)
def test_a_missing_program_gets_a_message_and_pythons_status(python, words, message, status):
    complaint = python("", *HOOK, *words, status=status).stderr
    assert message in complaint
    assert "Traceback" not in complaint
