#!/usr/bin/env bash
# Builds the fuzz targets with ASan and UBSan, and runs them side by side. Findings land in build/fuzz/.
# The target orc runs only if it is named, because it soon crashes the ORC library itself.
# usage: fuzz.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."
targets=("${@:2}")
[[ $# -gt 1 ]] || targets=(csv text_formats archive workbook delta_log model_file cache_entry http_request tensors records grpc_message)

.conda/bin/cmake --preset fuzz
.conda/bin/cmake --build --preset fuzz --target "${targets[@]/#/fuzz_}"

runs=()
for target in "${targets[@]}"; do
  mkdir -p "build/fuzz/corpus/$target"
  # Arrow is not built with the sanitizer, so their views of a vector's size differ.
  ASAN_OPTIONS=detect_container_overflow=0 "build/fuzz/bin/fuzz_$target" -max_total_time="$1" -timeout=20 -max_len=8192 \
    -artifact_prefix="build/fuzz/$target-" "build/fuzz/corpus/$target" tests/fixtures tests/fuzz/requests 2>"build/fuzz/$target.log" &
  runs+=($!)
done
status=0
for index in "${!runs[@]}"; do
  wait "${runs[index]}" || status=1
  echo "${targets[index]}: $(tail -n 1 "build/fuzz/${targets[index]}.log")"
done
exit "$status"
