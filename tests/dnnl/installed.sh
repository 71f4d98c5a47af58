# Usage: installed.sh SOURCE_DIR BUILD_DIR LIBDIR HEADER_DIR
# The installed drop-in has oneDNN's functions and no others, and a program needs only its folder.
source "$(dirname "$0")/../package/common.sh"
headers=$4 libraries=$work/moved/$3
folder=$libraries/primjit/dnnl

"$CMAKE" --install "$2" --prefix "$work/installed" >/dev/null
mv "$work/installed" "$work/moved"
if compgen -G "$libraries/libdnnl*" || compgen -G "$libraries/primjit/libdnnl*"; then
  echo "these would shadow oneDNN" >&2
  exit 1
fi

diff <(cat "$headers"/oneapi/dnnl/dnnl{,_common,_debug,_graph}.h | grep -v '^ *//' |
  grep -oP '\bdnnl_\w+(?=\()' | sort -u) \
  <(nm --dynamic --defined-only "$folder/libdnnl.so.3" | cut -d' ' -f3 | sort -u)
dynamic=$(readelf --dynamic "$folder/libdnnl.so.3")
grep -q 'SONAME.*libdnnl\.so\.3]' <<<"$dynamic"
if grep -E 'NEEDED.*omp' <<<"$dynamic"; then exit 1; fi

# It is linked with oneDNN itself where that is there.
linked=$headers/../lib/libdnnl.so
[[ -e $linked ]] || linked=$folder/libdnnl.so
read -ra flags <<<"${CFLAGS:-}"
"$CC" "${flags[@]}" -std=c99 -I"$headers" "$source_dir/tests/dnnl/program.c" -o "$work/program" "$linked" \
  -Wl,--allow-shlib-undefined
LD_LIBRARY_PATH=$folder "$work/program" | grep -x 'primjit-[0-9.]* 11'
