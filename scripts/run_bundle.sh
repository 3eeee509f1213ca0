#!/usr/bin/env bash
# Runs the conformance cases, then the benchmark beside PyTorch, on this machine's GPU. It needs
# a Vulkan loader, and Python with PyTorch and NumPy. Arguments go to compare.py.
#
#   OUT             where the results go (default: results)
#   SHAPEOPS_CASES  a folder of cases, instead of the bundled ones
set -euo pipefail
bundle=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-results}
mkdir -p "$out"
tar -C "$bundle" -xzf "$bundle/binaries.tar.gz"

# A failed case still leaves the timings worth having.
status=0
SHAPEOPS_CASES=${SHAPEOPS_CASES:-$bundle/cases} "$bundle/conformance" --nocapture | tee "$out/conformance.txt" || status=$?
"$bundle/ops" --device wgpu --filter gptj | sed -n 2p | tee "$out/adapter.txt"
python3 "$bundle/compare.py" --device wgpu --binary "$bundle/ops" --json "$out/results.json" "$@" | tee "$out/table.md"
exit "$status"
