// cuTensorMapEncodeTiled, with the checks that cuda.h lists.
#include <cstring>

#include "driver/driver.hpp"
#include "driver/entry_points.hpp"
#include "machine/tensor_map.hpp"

namespace stand_in {
namespace {

// By CUtensorMapDataType, without the packed types.
constexpr unsigned element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
constexpr unsigned float32_ftz = 10, tfloat32 = 11, tfloat32_ftz = 12;

void encode_tiled(void* result, unsigned type, std::uint32_t rank, Word address, const std::uint64_t* dims,
                  const std::uint64_t* strides, const std::uint32_t* box, const std::uint32_t* steps,
                  unsigned interleave, unsigned swizzle_mode, unsigned l2_promotion, unsigned fill) {
  require(current_context().capability >= 90, "tensor maps need compute capability 9.0",
          Status::not_supported);
  require(result != nullptr && reinterpret_cast<Word>(result) % 64 == 0,
          "the map is not aligned to 64 bytes");
  require(type < std::size(element_bytes) && type != float32_ftz && type != tfloat32_ftz,
          "the stand-in does not know the data type");
  require(rank >= 1 && rank <= TensorMap::max_rank, "the rank is not 1 to 5");
  require(address != 0 && address % 16 == 0, "the tensor is null or not aligned to 16 bytes");
  require(dims != nullptr && box != nullptr && steps != nullptr && (strides != nullptr || rank == 1),
          "an array is null");
  require(interleave == 0, "the stand-in has no interleaved layouts");
  require(swizzle_mode <= 3, "the stand-in does not know the swizzle");
  require(l2_promotion <= 3, "unknown L2 promotion");
  require(fill == 0, "the stand-in fills only with zeros");

  TensorMap map{};
  map.mark = TensorMap::valid_mark;
  map.address = address;
  map.rank = rank;
  map.swizzle_bytes = 16 << swizzle_mode;
  map.rounds_to_tf32 = type == tfloat32;
  for (unsigned axis = 0; axis < rank; ++axis) {
    const auto check = [&](const char* what, Word value, Word limit) {
      if (value == 0 || value > limit)
        fail(Status::invalid_value, "{}[{}] is {}, not 1 to {}", what, axis, value, limit);
      return value;
    };
    map.dims[axis] = check("globalDim", dims[axis], Word{1} << 32);
    map.box[axis] = check("boxDim", box[axis], 256);
    map.steps[axis] = check("elementStrides", steps[axis], 8);
    map.strides[axis] = axis == 0 ? element_bytes[type] : strides[axis - 1];
    if (axis > 0 && (map.strides[axis] % 16 != 0 || map.strides[axis] >= Word{1} << 40)) {
      fail(Status::invalid_value, "globalStrides[{}] is {}, not a multiple of 16 below 2^40", axis - 1,
           map.strides[axis]);
    }
  }
  const unsigned row_bytes = box[0] * element_bytes[type];
  require(row_bytes % 16 == 0, "the box's rows are not a multiple of 16 bytes");
  require(swizzle_mode == 0 || row_bytes <= map.swizzle_bytes, "the box's rows are wider than the swizzle");
  std::memset(result, 0, 128);
  std::memcpy(result, &map, sizeof map);
}

}  // namespace

void add_tensor_map_functions(EntryPoints& table) { table.add<encode_tiled>("cuTensorMapEncodeTiled"); }

}  // namespace stand_in
