# Usage: run.sh PROGRAM WORK_DIR SECONDS TARGET
# Fuzzes one target. The corpus stays in WORK_DIR for the next run, and so do a log and any input that fails.
set -euo pipefail
program=$1 work=$2/$4 seconds=$3 target=$4 tests=$(dirname "$0")/..
mkdir -p "$work/corpus"
lengths=(-max_len=1024)
case $target in
  # Each line of the command's own tests, after the driver that is in force there.
  problem | batch)
    awk -v folder="$work/corpus" '/^#/ { next } $1 !~ /^--reset|=/ && /^--/ { driver = $1 }
      { print driver, $0 > (folder "/line" NR) }' "$tests/bench/every_driver.txt" ;;
  log) split --lines=1 "$tests/fuzz/seeds/log/kinds" "$work/corpus/line" ;;
  # It runs too slowly for libFuzzer to raise the length by itself to the eight words that it takes.
  descriptor) lengths=(-max_len=50 -len_control=0) ;;
esac
status=0
PRIMJIT_FUZZ_TARGET=$target "$program" -max_total_time="$seconds" "${lengths[@]}" -timeout=20 -rss_limit_mb=4096 \
  -artifact_prefix="$work/" "$work/corpus" "$tests/fuzz/seeds/$target" 2>"$work/log" || status=$?
echo "$target: $(tail -n 1 "$work/log")"
exit $status
