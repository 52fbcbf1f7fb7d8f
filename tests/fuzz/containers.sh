#!/usr/bin/env bash
# Fuzzes the Ogg, Matroska and MP4 code of the core under ASan and UBSan. Needs Clang, and PyAV's wheel.
# usage: tests/fuzz/containers.sh SECONDS
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The macro makes Ogg's checksums pass, or no changed page would be read.
clang++ -std=c++17 -O1 -g -Icsrc -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION \
  -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all \
  tests/fuzz/containers.cpp csrc/audio/{codecs,matroska,mix_down,mp4,ogg,packet_decoder,track}.cpp \
  -ldl -o "$work/fuzz"

mkdir "$work/corpus"
libraries=$(
  PYTHONPATH=tests python - "$work/corpus" <<'END'
import sys
from pathlib import Path

import av
from support.parsers import audio

for number, seed in enumerate([*audio.OGG_FILES, *audio.MATROSKA_FILES, audio.MP4_FILE]):
    Path(sys.argv[1], str(number)).write_bytes(seed)
print(Path(av.__file__).parents[1] / "av.libs")
END
)
# The libraries print what they think of each damaged packet, so their stderr is closed.
LD_LIBRARY_PATH=$libraries LIBAVCODEC=$(echo "$libraries"/libavcodec*) "$work/fuzz" "$work/corpus" \
  -max_total_time="$1" -timeout=10 -max_len=20000 -verbosity=0 -print_final_stats=1 \
  -print_funcs=0 -close_fd_mask=2
