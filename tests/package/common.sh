# Sourced by the tests here, whose first argument is the source tree. Gives them a folder outside it.
set -euo pipefail
source_dir=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Builds and runs the examples as a project of their own. Arguments go to CMake.
consume() {
  mkdir "$work/consumer"
  cp "$source_dir"/tests/package/consumer/CMakeLists.txt "$source_dir"/examples/*.{c,cpp} "$work/consumer"
  "$CMAKE" -S "$work/consumer" -B "$work/build" "$@"
  "$CMAKE" --build "$work/build" --parallel "$(nproc)"
  "$work/build/matmul"
  "$work/build/network"
}
