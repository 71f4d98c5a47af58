#!/bin/bash
# Prints the CPU time and peak memory of a few jobs, at a usual size and at ten times that: the median of three runs.
# Usage: scaling.sh PRIMJIT_COMMAND. Needs GNU time.
set -euo pipefail
shopt -s inherit_errexit
primjit=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

measure() {
  for _ in 1 2 3; do
    /usr/bin/time --format='%U %S %M' --append --output=times "$primjit" "$@" >/dev/null
  done
  awk '{ printf "%.2f s, %.0f MiB\n", $1 + $2, $3 / 1024 }' times | sort -n | sed -n 2p
  rm times
}

matmuls() {
  seq --format='--matmul %gx64:64x64' "$1" >batch
  measure explain --batch=batch
}

log_lines() {
  seq "$1" | awk '{ print "primjit_verbose,v1,exec,cpu,x64:direct,--matmul --reset " $1 % 2 + 2 "x3:3x4,0.001" }' >log
  measure replay log
}

tuning_entries() {
  local entry='{"device":"any","impl":"ref","isa":"avx2","problem":"--matmul --reset %gx3:3x4","tensors":"0","threads":2,"time_us":1}'
  echo "{\"format\":\"primjit-tuning\",\"version\":1,\"entries\":[$(seq --separator=, --format="$entry" "$1")]}" >tuning
  PRIMJIT_TUNING_FILE=tuning measure explain --matmul 2x3:3x4
}

concat_sources() { measure dump --concat "$(seq --separator=: --format='1x%gx4' "$1")"; }

lstm_layers() { measure dump --rnn --alg=VANILLA_LSTM "l$1t4mb2sic32"; }

while read -r job size; do
  usual=$("$job" "$size")
  large=$("$job" $((10 * size)))
  echo "$job | $size | $usual | $large"
done <<END
matmuls 500
log_lines 100000
tuning_entries 10000
concat_sources 25
lstm_layers 8
END
