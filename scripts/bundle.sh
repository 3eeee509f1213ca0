#!/usr/bin/env bash
# Builds target/bundle: the benchmark, the conformance runner and the peers, for a GPU
# machine that has no Rust. Copy the folder there and call its run.sh.
#
#   scripts/bundle.sh [FEATURE]    `vulkan` (SPIR-V, the default) or `wgpu` (WGSL, with fewer dtypes)
set -euo pipefail
cd "$(dirname "$0")/.."

bundle=target/bundle
limit_mib=60
rm -rf "$bundle"
mkdir -p "$bundle"

cargo build --release --locked --features "${1:-vulkan}" --bench ops --test conformance --message-format=json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r binary; do
        strip -o "$bundle/$(basename "${binary%-*}")" "$binary"
    done
# Unpacked, the two would be over the limit.
tar -C "$bundle" -c --remove-files ops conformance | gzip >"$bundle/binaries.tar.gz"
cp -r benches/{compare.py,comparison} tests/fixtures/cases "$bundle"
cp scripts/run_bundle.sh "$bundle/run.sh"

size_mib=$(du -sm "$bundle" | cut -f1)
echo "$bundle: $size_mib MiB"
[ "$size_mib" -lt "$limit_mib" ] || { echo "that is not under $limit_mib MiB" >&2; exit 1; }
