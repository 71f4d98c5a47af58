# Usage: moved_prefix.sh SOURCE_DIR BUILD_DIR LIBDIR [COMMAND]
# An installed prefix serves CMake, pkg-config and the command after it has been moved.
source "$(dirname "$0")/common.sh"
build_dir=$2 libdir=$3 command=${4:-}
prefix=$work/moved

"$CMAKE" --install "$build_dir" --prefix "$work/installed"
mv "$work/installed" "$prefix"
if grep -rIlF -e "$work/installed" -e "$source_dir/" -e "$build_dir/" "$prefix"; then
  echo "these files hold an absolute path" >&2
  exit 1
fi

if [[ $command ]]; then
  "$prefix/$command" info
  ldd "$prefix/$command" | grep -F "=> $prefix/"
fi

consume -DCMAKE_PREFIX_PATH="$prefix"

read -ra flags <<<"${CFLAGS:-} $(PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig pkg-config --cflags --libs primjit)"
"$CC" -std=c99 "$work/consumer/matmul.c" -o "$work/matmul" "${flags[@]}" -lm
LD_LIBRARY_PATH=$prefix/$libdir "$work/matmul"
