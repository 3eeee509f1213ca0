#!/usr/bin/env bash
# Fails if the API breaks a program that compiled against the baseline. Needs cargo-semver-checks.
#
#   scripts/check_semver.sh [COMMIT]
set -euo pipefail
cd "$(dirname "$0")/.."
baseline=${1:-12c2d2f}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Left to itself, the tool builds Burn twice in folders of its own, so it is handed rustdoc's JSON.
# That format is unstable, and RUSTC_BOOTSTRAP would rebuild every dependency if cargo saw it.
cat >"$work/rustdoc" <<'END'
#!/bin/sh
RUSTC_BOOTSTRAP=1 exec rustdoc "$@" -Z unstable-options --output-format json \
    --document-private-items --document-hidden-items --cap-lints allow
END
chmod +x "$work/rustdoc"

describe() {
    local json=$CARGO_TARGET_DIR/doc/burn_shapeops.json
    rm -f "$json"
    # The GPU features add no public item.
    RUSTDOC=$work/rustdoc cargo doc --quiet --locked --no-deps --lib
    mv "$json" "$work/$1.json"
}

describe current
mkdir "$work/baseline"
git archive "$baseline" | tar -x -C "$work/baseline"
(cd "$work/baseline" && describe baseline)
cargo semver-checks --release-type minor \
    --baseline-rustdoc "$work/baseline.json" --current-rustdoc "$work/current.json"
