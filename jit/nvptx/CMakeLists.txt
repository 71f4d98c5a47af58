primjit_add_part(primjit_nvptx
  attention.cpp nest.cpp printer.cpp product.cpp product_kernel.cpp rows.cpp transpose.cpp)
primjit_embed(primjit_nvptx
  device/numbers.cuh device/vectors.cuh device/team.cuh device/transpose.cuh device/tiles.cuh device/warps.cuh
  device/factors.cuh device/thin.cuh device/warpgroups.cuh device/key_tiles.cuh device/attention.cuh)
