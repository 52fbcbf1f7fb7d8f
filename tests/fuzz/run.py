"""Coverage-guided fuzzing with atheris: python tests/fuzz/run.py PARSER SECONDS"""

import resource
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["fastfeat"]):
    from support.parsers import SEEDS, survives

name, seconds = sys.argv[1:]
[parser] = [each for each in SEEDS if each.__name__ == name]
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(SEEDS[parser]):
        Path(corpus, str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1500"]
    atheris.Setup([sys.argv[0], corpus, *limits], lambda data: survives(parser, data))
    atheris.Fuzz()
