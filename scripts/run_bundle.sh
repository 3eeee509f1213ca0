#!/usr/bin/env bash
# Runs the conformance cases, then the benchmark beside PyTorch, on this machine's GPU. It needs
# Python with PyTorch and NumPy, and a Vulkan loader or CUDA 13. Arguments go to compare.py.
#
#   OUT             where the results go (default: results)
#   SHAPEOPS_CASES  a folder of cases, instead of the bundled ones
#   CUDA_PATH       NVRTC and CUDA's headers (default: those that came with PyTorch)
set -euo pipefail
bundle=$(cd "$(dirname "$0")" && pwd)
device=$(cat "$bundle/device")
out=${OUT:-results}
mkdir -p "$out"
python3 -m tarfile -e "$bundle/bin.tar.xz" "$bundle"
if [ "$device" = cuda ]; then
    export CUDA_PATH=${CUDA_PATH:-$(python3 -c 'import nvidia.cu13 as cuda; print(*cuda.__path__)')}
    export LD_LIBRARY_PATH=$bundle/bin:$CUDA_PATH/lib:$CUDA_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

# A failed case still leaves the timings worth having.
status=0
SHAPEOPS_CASES=${SHAPEOPS_CASES:-$bundle/cases} "$bundle/bin/conformance" --nocapture | tee "$out/conformance.txt" || status=$?
"$bundle/bin/ops" --device "$device" --filter gptj | sed -n 2p | tee "$out/adapter.txt"
python3 "$bundle/compare.py" --device "$device" --binary "$bundle/bin/ops" --json "$out/results.json" "$@" | tee "$out/table.md"
exit "$status"
