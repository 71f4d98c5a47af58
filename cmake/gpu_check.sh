# Usage: gpu_check.sh [CMAKE_ARGUMENT...]
# Builds without LLVM and without a network, tests on the first GPU, and compares with cuBLASLt and cuDNN.
#   BUILD_DIR      build/gpu by default
#   LOG            the file that gets all the output, BUILD_DIR/gpu-check.log by default
#   JOBS           the CPUs to use
#   LIMIT_SECONDS  the time for everything, 570 by default
set -uo pipefail
cd "$(dirname "$0")/.." || exit

build=${BUILD_DIR:-build/gpu}
log=${LOG:-$build/gpu-check.log}
jobs=${JOBS:-$(nproc)}
limit=${LIMIT_SECONDS:-570}
bin=$build/bin
verdicts=()

stop() {
  echo "gpu-check: $*" >&2
  exit 1
}

heading() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }

# Usage: record NAME STATUS
record() {
  case $2 in
    0) verdicts+=("passed       $1") ;;
    124 | 137) verdicts+=("OUT OF TIME  $1") ;;
    *) verdicts+=("FAILED       $1") ;;
  esac
}

# Usage: percent_of_rest PERCENT. The seconds are never 0, which timeout would take for no limit.
percent_of_rest() {
  local seconds=$(((limit - SECONDS) * $1 / 100))
  echo $((seconds > 10 ? seconds : 10))
}

# cuBLAS, cuDNN and NVRTC may be there only as Python wheels.
use_wheels() {
  local roots root wheel
  roots=$(python3 -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null) || return 0
  while read -r root; do
    for wheel in "$root"/{cu13,cublas,cudnn,cuda_runtime,cuda_nvrtc,cuda_nvcc}; do
      [[ -d $wheel ]] || continue
      export CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$wheel
      export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheel/lib
    done
  done <<<"$roots"
}

# The host's code only prepares and checks, so it is optimised no further than builds quickly. Programs from
# an earlier build are removed, so that none can run in place of one that no longer compiles.
build_programs() {
  local staged=
  [[ ! -d .gpu-stage ]] || staged=$PWD/.gpu-stage
  cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE='-O1 -DNDEBUG' \
    -DPRIMJIT_WITH_LLVM=OFF -DPRIMJIT_GPU_PEERS=ON -DPRIMJIT_STAGED_DIR="$staged" \
    -DFETCHCONTENT_FULLY_DISCONNECTED=ON "$@" ||
    stop "CMake failed. For missing dependencies, run 'make gpu-stage' on a machine with packages and bring .gpu-stage."
  rm -f "$bin"/{primjit,primjit_gpu_tests,primjit_versus_gpu}
  cmake --build "$build" --parallel "$jobs" --target primjit_cli primjit_gpu_tests primjit_versus_gpu -- -k 0 |
    grep -v '^\[[0-9]*/[0-9]*\] '
  record build "${PIPESTATUS[0]}"
}

# These time nothing that counts, so they share the GPU.
check_results() {
  local seconds shards=$((jobs > 4 ? jobs * 3 / 4 : 2)) names=() processes=() i
  seconds=$(percent_of_rest 45)
  start() {
    names+=("$1")
    timeout --kill-after=5 "$seconds" "${@:2}" &>"$build/check-${#processes[@]}.log" &
    processes+=($!)
  }
  # What `make test` runs under the stand-in driver comes first, and the other tests take the CPUs that it leaves.
  local first='KernelTest.*:NarrowTest.*:FusedTest.*:TurnsTest.*:GpuEngine.*:RandomTest.*:*.Small*'
  local vast='*Gibibytes*:*HugeStrides*' # Each takes up to half of the GPU's memory.
  export PRIMJIT_TEST_PROBLEMS=${PRIMJIT_TEST_PROBLEMS:-3} GTEST_BRIEF=1
  for ((i = 0; i < shards; ++i)); do
    local shard=(env GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$i "$bin/primjit_gpu_tests")
    start "first tests, shard $i" "${shard[@]}" --gtest_filter="$first:-$vast"
    start "other tests, shard $i" nice -n 19 "${shard[@]}" --gtest_filter="-$first:$vast:Architectures.*"
  done
  start "tests of vast tensors" "$bin/primjit_gpu_tests" --gtest_filter="$vast"
  start "bench --check" "$bin/primjit" bench --engine=gpu --check --batch=tests/bench/every_driver.txt \
    --output="$build/every_driver.txt"
  for i in "${!processes[@]}"; do
    wait "${processes[i]}"
    record "${names[i]}" $?
    heading "${names[i]}"
    cat "$build/check-$i.log"
  done
}

compare() {
  local seconds
  seconds=$(percent_of_rest 100)
  timeout --kill-after=5 "$seconds" "$bin/primjit_versus_gpu" --seconds=$((seconds * 85 / 100)) \
    --batch=bench/workloads/gpu.txt
  record comparison $?
}

run_all() {
  local info
  use_wheels
  heading build
  build_programs "$@"
  heading machine
  info=$("$bin/primjit" info) || stop "the primjit command was not built, or does not start"
  echo "$info"
  grep -q 'back end nvptx  *available' <<<"$info" || stop "the back end nvptx cannot run; the reason is above"
  check_results
  heading comparison
  compare
  heading verdicts
  grep '^gpu 0' <<<"$info"
  printf '%s\n' "${verdicts[@]}"
  echo "The log is $log"
  ! printf '%s\n' "${verdicts[@]}" | grep -v '^passed' >/dev/null
}

if [[ ! -e /dev/nvidiactl ]] && ! nvidia-smi -L &>/dev/null; then
  stop "there is no NVIDIA GPU: /dev/nvidiactl is missing, and nvidia-smi lists none. 'make test' needs none."
fi
mkdir -p "$build" "$(dirname "$log")" || exit
run_all "$@" 2>&1 | tee "$log"
