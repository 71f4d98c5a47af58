#!/bin/sh
# Builds primjit_versus and runs it with the given arguments (try --help).
#   ONEDNN_PREFIX  a folder with oneDNN 3.13's include/ and lib/; by default it comes from conda-forge
#   BUILD_DIR      the CMake build folder, build/versus by default
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=${BUILD_DIR:-$root/build/versus}
prefix=$(sh "$root/cmake/provide_onednn.sh")

cmake -S "$root" -B "$build" -DPRIMJIT_ONEDNN_PREFIX="$prefix" --log-level=WARNING >&2
cmake --build "$build" --target primjit_versus --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
exec "$build/bin/primjit_versus" "$@"
