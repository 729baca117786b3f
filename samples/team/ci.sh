#!/bin/sh
# Usage: ci.sh check|release. ICHIDO_URL and ICHIDO_TOKEN name the cluster.
set -eu
cd "$(dirname "$0")"

ichido test
case "$1" in
  check) ichido apply --env production --prune --dry-run ;;
  release)
    ichido apply --env staging --prune
    ichido apply --env production --prune
    ;;
  *) echo "usage: ci.sh check|release" >&2; exit 2 ;;
esac
