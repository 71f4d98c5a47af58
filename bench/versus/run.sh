#!/bin/sh
# Builds primjit_versus and runs it with the given arguments (try --help).
#   ONEDNN_PREFIX  a folder with oneDNN 3.13's include/ and lib/; by default it comes from conda-forge
#   BUILD_DIR      the CMake build folder, build/versus by default
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
build=${BUILD_DIR:-$root/build/versus}
prefix=${ONEDNN_PREFIX:-$root/build/onednn}

if [ ! -e "$prefix/include/oneapi/dnnl/dnnl.hpp" ]; then
  if [ -n "${ONEDNN_PREFIX:-}" ]; then
    echo "versus: ONEDNN_PREFIX is $prefix, which has no include/oneapi/dnnl/dnnl.hpp" >&2
    exit 1
  fi
  if ! installer=$(command -v micromamba || command -v conda); then
    echo "versus: needs oneDNN 3.13. Put micromamba or conda on the path, or set ONEDNN_PREFIX." >&2
    exit 1
  fi
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    'onednn=3.13.*=omp*' >&2
fi

cmake -S "$root" -B "$build" -DPRIMJIT_ONEDNN_PREFIX="$(cd "$prefix" && pwd)" --log-level=WARNING >&2
cmake --build "$build" --target primjit_versus --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
exec "$build/bin/primjit_versus" "$@"
