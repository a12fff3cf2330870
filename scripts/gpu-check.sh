#!/usr/bin/env bash
# Builds the CUDA back end with the machine's own tools, checks it on a GPU, and measures it. Exits with 77 if there is
# no GPU. GPU_CHECK_UNDER names a program to run it under, such as compute-sanitizer.
# usage: gpu-check.sh [ROWS]    With 0 rows, it only checks.
set -euo pipefail
cd "$(dirname "$0")/.."
# Without a GPU, all that the check can show is that it builds.
command -v nvidia-smi >/dev/null && quick=OFF || quick=ON
cmake -S tests/gpu -B build/gpu-check -DHEADRACE_QUICK_BUILD=$quick >/dev/null
cmake --build build/gpu-check --parallel "$(nproc)" >/dev/null
${GPU_CHECK_UNDER:-} build/gpu-check/gpu_check "$@"
if [[ ${1:-} != 0 ]] && python3 -c 'import torch, sys; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
  python3 bench/torch_on_gpu.py
fi
