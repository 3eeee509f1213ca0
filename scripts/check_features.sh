#!/usr/bin/env bash
# Type-checks the crate under each supported feature set, and builds its docs.
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
    echo "-- features: ${1:-none} ${*:2}"
    cargo clippy --quiet --locked --no-default-features --features "$1" "${@:2}" -- -D warnings
}

# The tests, and tests/downstream, cover the mixtures of these with Burn's own features.
for features in "" flex ndarray flex,ndarray,rayon; do
    check "$features"
done
(
    # These give the same source as `wgpu`, and differ only in what they forward to Burn. DOCS_RS
    # spares `cuda` and `rocm` their download of LLVM, and leaves build outputs that are good for
    # nothing else, so they get a folder of their own.
    gpus=wgpu,vulkan,metal,webgpu,cuda,rocm,fusion,burn/autotune
    export DOCS_RS=1 CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/docs-rs
    # Each other choice of packages would have Burn's GPU crates checked once more.
    packages=(--package burn-shapeops --package browser-example --package browser-cases)
    check "$gpus" "${packages[@]}"
    RUSTDOCFLAGS="-D warnings" cargo doc --quiet --locked --no-deps --no-default-features \
        --features "$gpus" "${packages[@]}"
)

for target in wasm32-unknown-unknown aarch64-unknown-linux-gnu; do
    if [ -d "$(rustc --print target-libdir --target "$target")" ]; then
        check flex,ndarray --target "$target"
    else
        echo "-- not checked: $target is not installed"
    fi
done

tree=$(cargo tree --locked --edges normal,build --prefix none)
if grep -E '^(cubecl|cubecl-core|wgpu|burn-(cubecl|wgpu|cuda|rocm|fusion)) ' <<<"$tree"; then
    echo "the default features compile a GPU crate" >&2
    exit 1
fi
