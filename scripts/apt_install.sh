#!/usr/bin/env bash
# Installs these Debian packages, unless all are there.
set -euo pipefail
dpkg -s "$@" >/dev/null 2>&1 && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo apt-get install -y -qq "$@"
