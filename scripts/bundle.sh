#!/usr/bin/env bash
# Builds target/bundle: the benchmark, the conformance runner and the peers, for a GPU
# machine that has no Rust. Copy the folder there and call its run.sh.
#
#   scripts/bundle.sh [FEATURE]    `vulkan` (SPIR-V, the default), `wgpu` (WGSL, with fewer dtypes)
#                                  or `cuda` (through NVRTC; it needs micromamba)
set -euo pipefail
cd "$(dirname "$0")/.."

feature=${1:-vulkan}
features=(--features "$feature")
device=wgpu
bundle=target/bundle
limit_mib=60
rm -rf "$bundle"
mkdir -p "$bundle/bin"

# Burn's `cuda` links LLVM even where NVRTC compiles the shaders, and would download its own from
# GitHub. conda-forge's stands in, so the bundle also builds behind a package mirror.
if [ "$feature" = cuda ]; then
    device=cuda
    features=(--no-default-features --features flex,rayon,cuda,cubecl/cuda-cpp)
    export XDG_DATA_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/burn-shapeops/llvm
    llvm=$XDG_DATA_HOME/tracel/tracel-llvm-23.1.0-4
    if [ ! -e "$llvm/.tracel-llvm-installed" ]; then
        micromamba create -y -q -p "$llvm" -c conda-forge llvmdev=22.1.2 lld=22 zlib zstd libxml2-devel
        touch "$llvm/.tracel-llvm-installed"
    fi
    export CUDARC_CUDA_VERSION=13000
fi

cargo build --release --locked "${features[@]}" --bench ops --test conformance --message-format=json-render-diagnostics |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
    while read -r binary; do
        strip -o "$bundle/bin/$(basename "${binary%-*}")" "$binary"
    done
if [ "$feature" = cuda ]; then
    LD_LIBRARY_PATH=$llvm/lib ldd "$bundle/bin/ops" | awk -v from="$llvm" 'index($3, from) == 1 { print $3 }' |
        while read -r library; do
            strip -o "$bundle/bin/$(basename "$library")" "$library"
        done
fi
# The binaries are much alike, and a window that spans both stores what they share once.
tar -C "$bundle" -c --remove-files bin | xz --lzma2=preset=1,dict=256MiB >"$bundle/bin.tar.xz"
cp -r benches/{compare.py,comparison,*.json} tests/fixtures/cases "$bundle"
cp scripts/run_bundle.sh "$bundle/run.sh"
echo "$device" >"$bundle/device"

size_mib=$(du -sm "$bundle" | cut -f1)
echo "$bundle: $size_mib MiB"
[ "$size_mib" -lt "$limit_mib" ] || { echo "that is not under $limit_mib MiB" >&2; exit 1; }
