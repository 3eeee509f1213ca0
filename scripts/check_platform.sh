#!/usr/bin/env bash
# Tests the crate for another platform, from an x86-64 machine with Debian's apt. It installs
# what it needs.
#
#   scripts/check_platform.sh NAME
#
#   aarch64, armv7, sse2   the reference cases and the kernels' tests, on Flex under QEMU
#   asan                   the same and the image tests, under AddressSanitizer
#   browser                the reference cases and the example page, on Flex and WebGPU in Chromium
#   cuda-source            the cases' shaders as CUDA, HIP and Metal source, the first through NVRTC
#
# The cases are those in SHAPEOPS_CASES, or the project's own. It may list folders, as PATH does.
set -euo pipefail
IFS=: read -ra folders <<<"${SHAPEOPS_CASES:-$(dirname "$0")/../tests/fixtures/cases}"
mapfile -t folders < <(realpath -m "${folders[@]}")
cd "$(dirname "$0")/.."
source scripts/toolchain.sh

# Sets a key in cargo's table for the target.
configure() {
    cargo_flags+=(--config "target.$target.$1=$2")
}

# Runs the tests through this command. It is so slow that they are optimized, and draw fewer cases.
emulate() {
    export PROPTEST_CASES=${PROPTEST_CASES:-40}
    configure runner "'$*'"
    cargo_flags+=(--config=profile.dev.package.{burn-shapeops,downstream,burn-std,proptest}.opt-level=1)
}

# Takes Rust's name for the target, GNU's, Debian's and QEMU's.
cross() {
    scripts/apt_install.sh qemu-user "gcc-$2" "libc6-dev-$3-cross"
    use_target "$1"
    configure linker "'$2-gcc'"
    emulate "qemu-$4" -L "/usr/$2"
}

# Runs the reference cases on Flex, then the kernels' tests and those that the arguments name.
test_flex() {
    local test=(cargo test "${cargo_flags[@]}" --package downstream --no-default-features
        --features flex,burn-shapeops/flex)
    "${test[@]}" --test conformance --test ops --no-run
    for folder in "${folders[@]}"; do
        SHAPEOPS_CASES=$folder "${test[@]}" --test conformance -- --nocapture
    done
    # `portable_forms` starts a process, which would leave the emulator.
    "${test[@]}" --test ops -- properties thresholds cpu_paths random "$@" --skip portable_forms
}

check_cuda_source() {
    pip_install 'nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-cccl==13.0.*' \
        'nvidia-cuda-crt==13.0.*'
    local cuda
    cuda=$(echo "$cache"/platforms-venv/lib/python*/site-packages/nvidia/cu13)
    # The same versions as everywhere else.
    cp Cargo.lock tests/cuda_source
    cd tests/cuda_source
    cargo fmt --all --check
    export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings
    export LD_LIBRARY_PATH=$cuda/lib
    SHAPEOPS_CASES=$(IFS=: && echo "${folders[*]}")
    export SHAPEOPS_CASES
    cargo run --config profile.dev.package.burn-shapeops.debug-assertions=false -- "$cuda/include"
    # Only a debug build can be asked for wide indices.
    SHAPEOPS_WIDE_INDICES=1 cargo run -- "$cuda/include"
}

case ${1:-} in
aarch64)
    cross aarch64-unknown-linux-gnu aarch64-linux-gnu arm64 aarch64
    # Unoptimized, this dependency of Flex does not assemble for Arm Linux.
    cargo_flags+=(--config profile.dev.package.gemm-f16.opt-level=2)
    test_flex
    ;;
armv7)
    cross armv7-unknown-linux-gnueabihf arm-linux-gnueabihf armhf arm
    test_flex
    ;;
sse2)
    scripts/apt_install.sh qemu-user
    use_target x86_64-unknown-linux-gnu
    emulate qemu-x86_64 -cpu qemu64
    test_flex
    ;;
asan)
    use_target x86_64-unknown-linux-gnu
    configure rustflags "['-Zsanitizer=address']"
    # Some cases ask for more memory than there is, and must be refused.
    export ASAN_OPTIONS=allocator_may_return_null=1
    test_flex images batches whole_range
    ;;
browser)
    scripts/apt_install.sh chromium
    pip_install playwright numpy pillow
    build_site
    build_wasm browser-cases "$site/runner"
    echo '<link rel="icon" href="data:,">' >"$site/runner/index.html"
    "$cache/platforms-venv/bin/python" scripts/check_browser.py "$site" "${folders[@]}"
    ;;
cuda-source)
    check_cuda_source
    ;;
*)
    echo "usage: $0 aarch64|armv7|sse2|asan|browser|cuda-source" >&2
    exit 2
    ;;
esac
echo "platform $1: passed"
