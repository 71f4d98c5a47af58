#pragma once

#include <map>
#include <string>

namespace stand_in {

// What cuModuleLoadData was given.
struct Image {
  std::string ptx;
  bool is_cubin = false;
  std::map<std::string, unsigned> registers;  // Per thread, by kernel. Only a cubin says.
};

// Reads PTX text, or a cubin that was built with -lineinfo.
Image read_image(const void* data);

}  // namespace stand_in
