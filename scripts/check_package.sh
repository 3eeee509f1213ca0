#!/usr/bin/env bash
# Runs the README's first snippet in a fresh project, as a new user would.
#
#   scripts/check_package.sh [package|git]    what the project depends on (default: package)
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ "${1:-package}" = git ]; then
    source="git = \"file://$root\""
else
    # The project below builds the package, which is all that verifying it would do.
    cargo package --quiet --locked --allow-dirty --no-verify
    version=$(cargo pkgid | sed 's/.*[#@]//')
    tar -C "$work" -xzf "$CARGO_TARGET_DIR/package/burn-shapeops-$version.crate"
    source="path = \"../burn-shapeops-$version\""
fi

first_block() {
    awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md"
}
mkdir -p "$work/user/src"
cd "$work/user"
first_block rust >src/main.rs
{
    printf '[package]\nname = "user"\nedition = "2024"\n\n[profile.dev]\ndebug = false\n\n'
    first_block toml | sed "s|^burn-shapeops = .*|burn-shapeops = { $source }|"
} >Cargo.toml
cp "$root/Cargo.lock" .
cargo run --quiet
