# Prints the folder that has oneDNN 3.13's include/ and lib/: ONEDNN_PREFIX, or else build/onednn, which it
# fills from conda-forge.
set -eu

prefix=${ONEDNN_PREFIX:-$(dirname "$0")/../build/onednn}
if [ ! -e "$prefix/include/oneapi/dnnl/dnnl.hpp" ]; then
  if [ -n "${ONEDNN_PREFIX:-}" ]; then
    echo "ONEDNN_PREFIX is $prefix, which has no include/oneapi/dnnl/dnnl.hpp" >&2
    exit 1
  fi
  if ! installer=$(command -v micromamba || command -v conda); then
    echo "oneDNN 3.13 is missing. Put micromamba or conda on the path, or set ONEDNN_PREFIX." >&2
    exit 1
  fi
  "$installer" create --yes --quiet --prefix "$(realpath -m "$prefix")" --override-channels --channel conda-forge \
    'onednn=3.13.*=omp*' >&2
fi
realpath "$prefix"
