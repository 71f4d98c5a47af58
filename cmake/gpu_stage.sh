# Copies the sources of the dependencies from Debian's packages into .gpu-stage/, for gpu_check.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

rm -rf .gpu-stage
mkdir -p .gpu-stage/include .gpu-stage/googletest
cp -rL /usr/include/{fmt,xbyak,xxhash.h,CLI,nlohmann} .gpu-stage/include
cp -rL /usr/src/googletest/googletest/{include,src} .gpu-stage/googletest
echo "Staged $(du -sh .gpu-stage | cut -f1) in .gpu-stage. Take it along with the sources, and run 'make gpu-check'."
