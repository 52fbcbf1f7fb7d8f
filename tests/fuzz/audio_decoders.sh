#!/usr/bin/env bash
# Fuzzes the FLAC, shorten, WAV and MP3 code of the core under ASan and UBSan, with and without AVX.
# Needs Clang, on x86-64.
# usage: tests/fuzz/audio_decoders.sh SECONDS
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The macro makes FLAC's checksums pass, or no changed frame would get as far as prediction.
compile=(clang++ -std=c++17 -O1 -g1 -Icsrc -Wno-psabi -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  -ffp-contract=off -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
kernels() {
  for folder in audio mp3; do
    "${compile[@]}" -c "csrc/$folder/kernels.cpp" -o "$work/$folder-$1.o" -DFASTFEAT_ISA="$1" \
      -DFASTFEAT_LANES="$2" "${@:3}"
  done
}
kernels baseline 4
kernels avx2 8 -mavx2 -mfma -mbmi -mbmi2 -mlzcnt
kernels avx512 16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mbmi -mbmi2 -mlzcnt
for source in csrc/dispatch.cpp csrc/{audio,mp3}/*.cpp; do
  [[ $source == */kernels.cpp ]] || "${compile[@]}" -c "$source" -o "$work/${source//\//-}.o"
done

PYTHONPATH=tests python - "$work" <<'END'
import sys
from pathlib import Path

from support.parsers import audio

lossless = [*audio.FLAC_FILES, *(file[1024:] for file in audio.SHORTEN_FILES), audio.encoded()]
for target, seeds in {"audio_decoders": lossless, "mp3_decoder": audio.MP3_FILES}.items():
    (corpus := Path(sys.argv[1], f"{target}.seeds")).mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
END
for target in audio_decoders mp3_decoder; do
  "${compile[@]}" "tests/fuzz/$target.cpp" "$work"/*.o -o "$work/$target"
  for set in baseline ""; do
    FASTFEAT_ISA=$set "$work/$target" "$work/$target.seeds" -max_total_time=$((($1 + 3) / 4)) \
      -timeout=10 -max_len=20000 -verbosity=0 -print_final_stats=1
  done
done
