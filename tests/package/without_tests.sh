# Usage: without_tests.sh SOURCE_DIR [CMAKE_OPTION...]
# With BUILD_TESTING off, the project configures without GoogleTest and has no tests to build.
source "$(dirname "$0")/common.sh"

"$CMAKE" -S "$source_dir" -B "$work" -DBUILD_TESTING=OFF -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON \
  -DFETCHCONTENT_SOURCE_DIR_GTEST="$work/absent" --no-warn-unused-cli "${@:2}"
if grep -F -e "$source_dir/tests/" -e "$source_dir/examples/" "$work/compile_commands.json"; then
  echo "these would still be compiled" >&2
  exit 1
fi
