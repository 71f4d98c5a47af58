# Usage: commands.sh PRIMJIT
set -euxo pipefail
primjit=$1 stored=$(cd "$(dirname "$0")" && pwd) work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$primjit" --version
"$primjit" info
PRIMJIT_VERBOSE=1 "$primjit" bench --check --impl=all --threads=1 --engine=cpu --format=csv --output=rows.csv \
  --report=rows.html --softmax 2x3 2>calls.log
"$primjit" replay calls.log --check --format=json --emit-batch=calls.txt | grep '"impl"'
"$primjit" dump --output=kernels --batch=calls.txt
"$primjit" explain --arch=sm_90a --matmul 64x64:64x64 | grep nvptx:
status=0
"$primjit" bench --softmax 2y3 || status=$?
((status == 2))

has_fields() { for field in "${@:2}"; do head -n 1 "$1" | tr -d '\r' | tr , '\n' | grep -x "$field"; done; }
has_fields rows.csv problem name count impl time_us estimate_us create_us cache_hit gflops gb_per_s ok
"$primjit" explain --format=csv --softmax 2x3 >explained.csv
has_fields explained.csv problem name impl declined estimate_us bound shares_us threads scratch_bytes layouts tiling \
  place tuning
"$primjit" dump --format=csv --output=kernels --softmax 2x3 >dumped.csv
has_fields dumped.csv problem name impl file code_bytes

# The entries outlive a merge.
cp "$stored/tuning.json" .
"$primjit" tune --output=tuning.json --threads=5 --softmax 2x3
(($(grep -c '"problem"' tuning.json) == $(grep -c '"problem"' "$stored/tuning.json") + 1))

# Each problem of the batch file has an entry, with a hash of its tensors. On this device, it follows that.
here() { grep '"threads":5' tuning.json | grep -o "\"$1\":\"[^\"]*\""; }
sed -E "s|\"device\":\"[^\"]*\"|$(here device)|; s|\"isa\":\"[^\"]*\"|$(here isa)|; s|\"threads\":2|\"threads\":1|
  s|\"impl\":\"[^\"]*\"|\"impl\":\"ref:interpreter\"|" "$stored/tuning.json" >local.json
echo "--batch=\"$stored/batch.txt\"" >nested.txt
PRIMJIT_TUNING_FILE=local.json "$primjit" explain --threads=1 --batch=nested.txt >followed.txt
(($(grep -c '^--' followed.txt) == 154 && $(grep -c '^\* ref:interpreter' followed.txt) == 154))
