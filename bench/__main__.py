"""python -m bench [PART ...] [--write-docs]"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

PARTS = (
    *("kernel", "features", "pitch", "postprocess", "tables", "audio", "lossy", "corpus"),
    *("lossy_corpus", "sources", "datadir", "loaders", "drop_ins", "alignment", "speakers", "mfa"),
    *("real_speech", "training", "pronunciations", "segmentation"),
)


def _level_the_field() -> None:
    """Libraries read these as they load, and the commands that we time inherit them."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    # A pinned, older core type would slow the peers that multiply matrices.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    # Installed programs, ours and the peers', do not compile their source on each run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _measure(part: str, write_docs: bool) -> None:
    from bench import report

    module = importlib.import_module(f"bench.{part}")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in module.measure(Path(scratch)):
            rows.append([part, *row.cells()])
            print(" | ".join(rows[-1]), flush=True)
    if write_docs:
        report.publish(part, rows, PARTS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--write-docs", action="store_true", help="put the figures in the docs")
    args = parser.parse_args()
    if set(args.parts) - set(PARTS):
        parser.error(f"give parts from {', '.join(PARTS)}")
    _level_the_field()
    from bench.measure import hardware

    print(f"{hardware()}\n")
    for part in args.parts or PARTS:
        _measure(part, args.write_docs)


if __name__ == "__main__":
    main()
