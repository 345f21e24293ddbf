#!/bin/sh
# Numba refuses a cache that it cannot write to, even if it only has to read it.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/kernels/. "$NUMBA_CACHE_DIR"
exec collective "$@"
