from fastfeat.cli import run

run()
