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
