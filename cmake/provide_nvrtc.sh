# Usage: provide_nvrtc.sh FOLDER
# Puts NVRTC into the folder, from NVIDIA's Python wheel, unless the library finds one with no variable set.
set -euo pipefail
folder=$1

# A driver loads only what its own major version, or an older one, compiled.
wheel=nvidia-cuda-nvrtc==13.0.88 versions='1[23]'
if [[ $(nvidia-smi 2>/dev/null || true) == *'CUDA Version: 12.'* ]]; then
  wheel=nvidia-cuda-nvrtc-cu12==12.9.86 versions=12
fi

for place in "$folder" /usr/local/cuda/lib64 $(PATH=$PATH:/sbin ldconfig -p | sed -n 's|.*=> \(.*\)/libnvrtc\.so\..*|\1|p'); do
  if compgen -G "$place/libnvrtc.so.$versions" >/dev/null; then exit 0; fi
done

python3 -m pip --version &>/dev/null || bash "$(dirname "$0")/install_missing.sh" python3-pip ca-certificates
echo "Installing $wheel into $folder"
mkdir -p "$folder"
work=$(mktemp -d "$folder/wheel.XXXXXX")
trap 'rm -rf "$work"' EXIT
python3 -m pip download --quiet --no-deps --only-binary=:all: --dest "$work" "$wheel"
python3 -m zipfile --extract "$work"/*.whl "$work"
# The compiler goes last, since it is what a later run looks for.
mv "$work"/*.dist-info/licenses/License.txt "$work"/nvidia/*/lib/libnvrtc-builtins.so.* "$work"/nvidia/*/lib/libnvrtc.so.* "$folder"
