# Usage: fetch_content.sh SOURCE_DIR [CMAKE_OPTION...]
# A project can take the last commit through FetchContent.
source "$(dirname "$0")/common.sh"

if ! commit=$(git -C "$source_dir" rev-parse HEAD); then
  echo "skipped: $source_dir is not a git repository"
  exit 77
fi
consume -DPRIMJIT_URL="file://$source_dir" -DPRIMJIT_TAG="$commit" -DBUILD_TESTING=ON "${@:2}"
