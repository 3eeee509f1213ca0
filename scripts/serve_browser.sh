#!/usr/bin/env bash
# Builds examples/browser, and serves it to this machine alone.
#
#   scripts/serve_browser.sh [PORT]    default: 8000
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/toolchain.sh

build_site
exec python3 -m http.server --bind 127.0.0.1 --directory "$site" "${1:-8000}"
