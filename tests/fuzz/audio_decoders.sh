#!/usr/bin/env bash
# Fuzzes the FLAC, shorten and WAV code of the core under ASan and UBSan. Needs Clang, on x86-64.
# usage: tests/fuzz/audio_decoders.sh SECONDS
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The macro makes FLAC's checksums pass, or no changed frame would get as far as prediction.
compile=(clang++ -std=c++17 -O1 -g -Icsrc -Wno-psabi -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
kernels() {
  "${compile[@]}" -c csrc/audio/kernels.cpp -o "$work/$1.o" -DFASTFEAT_ISA="$1" \
    -DFASTFEAT_LANES="$2" "${@:3}"
}
kernels baseline 4
kernels avx2 8 -mavx2 -mfma -mbmi -mbmi2 -mlzcnt
kernels avx512 16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mbmi -mbmi2 -mlzcnt
"${compile[@]}" tests/fuzz/audio_decoders.cpp csrc/dispatch.cpp "$work"/*.o -o "$work/fuzz" \
  csrc/audio/{flac_decoder,flac_header,plain_audio,shorten}.cpp

mkdir "$work/corpus"
PYTHONPATH=tests python - "$work/corpus" <<'END'
import sys
from pathlib import Path

from support.parsers import audio

seeds = [*audio.FLAC_FILES, *(file[1024:] for file in audio.SHORTEN_FILES), audio.encoded()]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], str(number)).write_bytes(seed)
END
for set in baseline ""; do
  FASTFEAT_ISA=$set "$work/fuzz" "$work/corpus" -max_total_time=$((($1 + 1) / 2)) -timeout=10 \
    -max_len=20000 -verbosity=0 -print_final_stats=1
done
