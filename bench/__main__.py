"""python -m bench [PART ...] [--write-docs]"""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

PARTS = (
    "features",
    "pitch",
    "postprocess",
    "tables",
    "audio",
    "corpus",
    "sources",
    "datadir",
    "alignment",
    "mfa",
    "training",
    "drop_ins",
)
HEADER = ["Work", "fastfeat", "Peer", "Peer's time", "Ratio", "Note"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--write-docs", action="store_true", help="run all parts and update docs/")
    args = parser.parse_args()
    if set(args.parts) - set(PARTS) or (args.parts and args.write_docs):
        parser.error(f"give parts from {', '.join(PARTS)}, or --write-docs")
    # Every library gets one thread. They read these as they load.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    from bench import drop_ins, report
    from bench.measure import hardware, markdown

    parts, rows = args.parts or PARTS, []
    print(f"{hardware()}\n")
    for part in (part for part in parts if part != "drop_ins"):
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"bench.{part}").measure(Path(scratch)):
                table = markdown(HEADER, [row.cells()])
                print(table.rpartition("\n")[2] if rows else table, flush=True)
                rows.append(row)
    replaced = markdown(drop_ins.HEADER, list(drop_ins.measure())) if "drop_ins" in parts else ""
    print(f"\n{replaced}")
    if args.write_docs:
        table = markdown(HEADER, [row.cells() for row in rows])
        report.replace_figures("benchmarks.md", f"Hardware: {hardware()}.\n\n{table}")
        report.replace_figures("drop-ins.md", replaced)
        report.draw_chart(rows)


if __name__ == "__main__":
    main()
