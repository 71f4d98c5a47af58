# Usage: from_git.sh SOURCE_DIR PYTHON
# Builds a wheel from the checkout's last commit by its git URL, and uses it in an empty environment.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$2" -m venv venv
if venv/bin/pip wheel --no-deps --config-settings=cmake.define.PRIMJIT_LLVM_CONFIG=/nowhere \
  "git+file://$1" >log 2>&1; then
  echo "A build without LLVM went through" >&2
  exit 1
fi
grep -q 'LLVM 19' log

venv/bin/pip wheel --quiet --no-deps "git+file://$1"
venv/bin/pip install --quiet --no-index primjit-*.whl
venv/bin/primjit bench --check --impl=llvm --matmul 8x8:8x8
venv/bin/python -c '
import array, primjit
x, out = array.array("f", [1, 2, 3]), array.array("f", [0, 0, 0])
primjit.eltwise(x, "square", out=out)
assert list(out) == [1, 4, 9]'
