# Usage: without_llvm.sh SOURCE_DIR
# A missing LLVM is an error that names the option, and with the option off the library builds and works.
source "$(dirname "$0")/common.sh"

configure=("$CMAKE" -S "$source_dir" -B "$work" -DBUILD_TESTING=OFF -DPRIMJIT_WERROR=ON
  -DPRIMJIT_LLVM_CONFIG="$work/absent")
if "${configure[@]}" >"$work/log" 2>&1; then
  echo "the project configures with the option on and no LLVM" >&2
  exit 1
fi
grep -F PRIMJIT_WITH_LLVM=OFF "$work/log"

"${configure[@]}" -DPRIMJIT_WITH_LLVM=OFF
"$CMAKE" --build "$work" --parallel "$(nproc)" --target primjit_cli
"$work/bin/primjit" info | grep 'back end llvm .*unavailable'
"$work/bin/primjit" bench --check --impl=all --batch="$source_dir/bench/workloads/demo.txt"
"$work/bin/primjit" bench --check --format=csv --reorder --sdt=s64 --ddt=f64 --dtag=ba 33x70 | grep -F ref:interpreter
