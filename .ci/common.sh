# Sourced by each script here.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PIP_QUIET=1

step() { printf '\n== %s (%d s)\n' "$1" "$SECONDS"; }

# Runs the line of the README that ends with this text.
run_from_readme() {
  local line
  line=$(grep -- "$1\$" "$root/README.md")
  [ "$(wc -l <<<"$line")" = 1 ]
  bash -exc "$line"
}

# Installs packages from conda-forge in $scratch/NAME. The lock keeps two checks out of its cache.
conda_environment() {
  flock /tmp/fastfeat-micromamba.lock micromamba create -y -q -p "$scratch/$1" -c conda-forge "${@:2}"
}

# Makes an empty virtual environment in $scratch/NAME, and puts it first on PATH.
enter_venv() {
  python3 -m venv "$scratch/$1"
  export PATH="$scratch/$1/bin:$PATH"
}
