# Stands for the drop-in's tests in a build that lacks it.
echo "The oneDNN drop-in was not built: set ONEDNN_PREFIX, or -DPRIMJIT_DNNL_INCLUDE_DIR." >&2
[[ ${PRIMJIT_TEST_NEEDS_DNNL:-} ]] && exit 1
exit 77
