# Sourced by the scripts that build for other platforms, from the repository's root. What they
# download goes into $cache, and what they build into a target folder of their own.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/burn-shapeops
mkdir -p "$cache"
# RUSTC_BOOTSTRAP changes what build scripts find, so these builds share nothing with others.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}/platforms
export RUSTC_BOOTSTRAP=1 CARGO_INCREMENTAL=0
cargo_flags=(--locked)

# Installs into the environment at $cache/platforms-venv.
pip_install() {
    python3 -c 'import ensurepip' 2>/dev/null || scripts/apt_install.sh python3-venv
    [ -x "$cache/platforms-venv/bin/pip" ] || python3 -m venv "$cache/platforms-venv"
    "$cache/platforms-venv/bin/pip" install -q "$@"
}

# Builds for this target, with the standard library from its source if rustup has not installed one.
use_target() {
    target=$1
    cargo_flags+=(--target "$target")
    [ -d "$(rustc --print target-libdir --target "$target")" ] && return
    # Optimized as rustup's is. Cargo warns that it knows no such packages, and obeys.
    cargo_flags+=("-Zbuild-std${2:+=$2}" --config=profile.dev.package.{core,alloc,std,compiler_builtins}.opt-level=2)
    [ -d "$(rustc --print sysroot)/lib/rustlib/src" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "no standard library for $target: run 'rustup target add $target'" >&2
        exit 1
    fi
    local version root
    version=$(rustc --version | cut -d' ' -f2)
    root=$cache/rust-src-$version
    [ -d "$root/lib/rustlib/src" ] ||
        micromamba create -y -q -p "$root" -c conda-forge --no-deps "rust-src=$version"
    # Cargo has no other way to be told of a source outside the toolchain.
    export __CARGO_TESTS_ONLY_SRC_ROOT=$root/lib/rustlib/src/rust/library
}

# Builds a package for a browser, and puts its module into a folder.
build_wasm() {
    [ "${target:-}" ] || use_target wasm32-unknown-unknown std,panic_abort
    cargo build "${cargo_flags[@]}" --profile browser --package "$1"
    local version root
    version=$(cargo pkgid wasm-bindgen | sed 's/.*@//')
    root=$cache/wasm-bindgen-$version
    [ -x "$root/bin/wasm-bindgen" ] ||
        cargo install --debug --root "$root" --bin wasm-bindgen \
            --config profile.dev.debug=false "wasm-bindgen-cli@$version"
    "$root/bin/wasm-bindgen" --target web --no-typescript --out-dir "$2" \
        "$CARGO_TARGET_DIR/$target/browser/${1//-/_}.wasm"
}

# Builds the example page into $site.
build_site() {
    site=$CARGO_TARGET_DIR/site
    build_wasm browser-example "$site"
    cp examples/browser/{index.html,page.js,worker.js} examples/photos/chelsea.png "$site"
}
